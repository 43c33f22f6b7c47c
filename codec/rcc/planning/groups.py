"""Plans for the trellis: which coordinates share a scale, and how such a group is coded.

A group takes the smallest scale in it, and the encoder adds the variance that the others lose. So
n coordinates of mean *energy* m^2 + s^2 need about (n / 2) log2(energy / scale^2) bits. More groups
lose less, but each has a fixed cost, and naming them costs too.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from codec.rcc.planning import fits
from codec.rcc.planning.blocks import even_bounds
from codec.rcc.planning.plans import Job
from codec.rcc.settings import DEFAULT_EFFORT
from codec.rcc.trellis.fields import FAST_SIZES, UNIFORM_SIZES, Quantiser, Scale
from codec.rcc.trellis.sizes import best_haze_bits, chunk_bits, group_bits, memory_for
from codec.util.types import Floats, Ints, Mask

_LAYOUT_BITS = 8  # What the format spends beside the scale.

_FARTHEST = 2.0**22  # In q's scales. Beyond, a float64 rotation would blur the sample.
_CACHED_CHUNK = 2**14  # Coordinates. A larger chunk is slower, so it is kept for low rates.
_BITS_PER_CHUNK = 1500  # With so many, a chunk's fixed cost is 2%.
_PASSES = (1, 1, 1, 1, 1, 2, 2, 3, 3)  # For each effort: the tries at a codeword.
# A sample of fewer bits takes a millisecond, so it can afford more states and tries.
_SMALL_SAMPLE_BITS, _EXTRA_MEMORY, _EXTRA_PASSES = 1000, 2, 4
_NORMALS_AT_DEFAULT_EFFORT = 2**26  # What `auto` lets uniform rotations draw: about a second.
_USUAL_UNIFORM_CHUNK = 3072  # The format's largest takes a third longer, and saves at most 3%.

_MOST_BINS = 128  # Of scales, among which groups are sought.
_OUTLIER_ENERGY = 16  # Times the mean energy of the rest: four deviations.
_WORTH_A_LOOK = 50  # No normal mean has so many times the mean energy.


class Layout(NamedTuple):
    scale: Scale
    quantiser: Quantiser
    uniform: bool  # Whether the rotation is.
    sizes: list[int]  # Of the chunks, as even as can be.


class Group(NamedTuple):
    positions: Ints
    means: Floats
    scales: Floats  # One for them all, if they are equal.
    layout: Layout
    passes: int
    bits: float


def _largest_uniform_chunk(job: Job) -> int:
    """Under `auto`, the time of uniform rotations is capped: each draws size^2 / 2 normals."""
    normals = _NORMALS_AT_DEFAULT_EFFORT * 2.0 ** (job.settings.effort - DEFAULT_EFFORT)
    largest = UNIFORM_SIZES[-1] if job.settings.effort > DEFAULT_EFFORT else _USUAL_UNIFORM_CHUNK
    return int(min(2 * normals / job.whole_size, largest))


def _chunk_count(job: Job, size: int, rate: float, uniform: bool) -> int:
    wanted = _BITS_PER_CHUNK / max(rate, 1e-9)
    if uniform:
        largest = _largest_uniform_chunk(job)
        if job.settings.method != "auto":
            largest = int(min(max(largest, wanted, FAST_SIZES[0]), UNIFORM_SIZES[-1]))
        return -(-size // largest)
    chunk = min(max(2 ** math.ceil(math.log2(wanted)), _CACHED_CHUNK), FAST_SIZES[-1])
    return 1 if size <= min(2 * chunk, FAST_SIZES[-1]) else -(-size // int(chunk))


def _group(job: Job, positions: Ints, means: Floats, scales: Floats) -> Group:
    size, effort = len(positions), job.settings.effort
    scale = Scale.below(float(scales.min()), size)
    variance = 4.0**scale.octaves
    lost = max(float(np.mean(scales**2)) / variance - 1, 0.0)
    rate = math.log2(1 + lost + float(np.einsum("i,i", means, means)) / size / variance) / 2

    small = rate * job.whole_size < _SMALL_SAMPLE_BITS
    memory = memory_for(effort) + small * _EXTRA_MEMORY
    passes = _PASSES[effort - 1] + small * _EXTRA_PASSES
    uniform = job.settings.tolerance == 0 or size < FAST_SIZES[0]
    chunks = _chunk_count(job, size, rate, uniform) if size >= FAST_SIZES[0] else 1
    quantiser = Quantiser(memory, best_haze_bits(size // chunks, rate))

    bounds = even_bounds(size, chunks)
    sizes = np.diff(bounds)
    energies = np.add.reduceat(means * means, bounds[:-1]) / variance + lost * sizes
    bits = job.settings.header_price(_LAYOUT_BITS + scale.bits)
    bits += float(chunk_bits(sizes, energies, quantiser, passes).sum())
    layout = Layout(scale, quantiser, uniform, sizes.tolist())
    return Group(positions, means, scales, layout, passes, bits)


def _label_share(job: Job, bins: Ints) -> float:
    """About how many labels must be sent for each coordinate: few, if scales repeat."""
    share = min(2 * (np.count_nonzero(bins[1:] != bins[:-1]) + 1) / len(bins), 1.0)
    scales, axes_share = job.pair.scale.reshape(job.pair.shape), 1.0
    for axis, length in enumerate(job.pair.shape):
        first = scales.take([0], axis)
        if length > 1 and (scales == first).all():
            scales, axes_share = first, axes_share / length
    return min(share, axes_share)


def _bins_of(scales: Floats) -> Ints:
    """Numbers that rise with the scale: one for each scale, or else for each stretch of them."""
    few = np.unique(scales[:: max(len(scales) // (8 * _MOST_BINS), 1)])
    if len(few) <= _MOST_BINS and len(distinct := np.unique(scales)) <= _MOST_BINS:
        return np.searchsorted(distinct, scales)
    # Even steps keep sharp and wide scales apart, and quantiles resolve those that crowd.
    edges = np.geomspace(scales.min(), scales.max(), _MOST_BINS // 2, endpoint=False)
    edges = np.union1d(edges, few[:: -(-2 * len(few) // _MOST_BINS)])
    bins = np.searchsorted(edges, scales, side="right")
    return (np.cumsum(np.bincount(bins) > 0) - 1)[bins]


def _split_by_scale(job: Job, means: Floats, scales: Floats, may_dither: bool) -> list[Mask]:
    """The cheapest cuts of the sorted scales, by dynamic programming over their bins."""
    bins = _bins_of(scales)
    counts = np.cumsum(np.append(0, np.bincount(bins)))
    energies = np.bincount(bins, means**2 + scales**2)
    lowest = np.full(len(energies), np.inf)
    np.minimum.at(lowest, bins, scales)

    # Entry [first, last] is for a group of those bins and all between.
    sizes = np.maximum(counts[None, 1:] - counts[:-1, None], 1)
    totals = np.cumsum(np.triu(np.broadcast_to(energies, sizes.shape)), axis=1)
    snrs = np.maximum(totals / sizes / lowest[:, None] ** 2 - 1, 0)
    rates, fit = np.log2(1 + snrs) / 2, fits.CHOICE
    prices = group_bits(sizes, rates, memory_for(job.settings.effort)) + fit.further_group_bits
    dither_rates = np.minimum(rates + fit.dither_excess_bits, fits.DITHER.low_rate * np.sqrt(snrs))
    by_dither = sizes * dither_rates + fit.dithered_group_bits
    dithered = (by_dither < prices) & may_dither | (sizes == 1)
    prices = np.where(dithered, np.minimum(by_dither, prices), prices)
    prices += _label_share(job, bins) * sizes * np.log2(len(bins) / sizes)
    prices[(snrs * sizes > (2 * _FARTHEST) ** 2) & ~np.eye(len(lowest), dtype=bool)] = np.inf

    least, firsts = np.zeros(len(lowest) + 1), []
    for last in range(len(lowest)):
        options = least[: last + 1] + prices[: last + 1, last]
        firsts.append(int(np.argmin(options)))
        least[last + 1] = options[firsts[-1]]
    masks, last = [], len(lowest) - 1
    while last >= 0:
        if not dithered[firsts[last], last]:
            masks.append((firsts[last] <= bins) & (bins <= last))
        last = firsts[last] - 1
    return masks


def _groups_of(
    job: Job, positions: Ints, means: Floats, scales: Floats, may_dither: bool
) -> list[Group]:
    if len(positions) < 2:
        return []
    if len(scales) == 1 or scales.min() == scales.max():
        return [_group(job, positions, means, scales[:1])]
    masks = _split_by_scale(job, means, scales, may_dither)
    return [_group(job, positions[mask], means[mask], scales[mask]) for mask in masks]


def _keep(
    mask: Mask, positions: Ints, means: Floats, scales: Floats
) -> tuple[Ints, Floats, Floats]:
    return positions[mask], means[mask], scales[mask] if len(scales) > 1 else scales


def _within_reach(job: Job, positions: Ints) -> tuple[Ints, Floats, Floats]:
    means, scales = job.pair.normals_at(positions)
    if max(means.max(), -means.min()) <= _FARTHEST * scales.min():
        return positions, means, scales
    return _keep(np.abs(means) <= _FARTHEST * scales, positions, means, scales)


def all_in_groups(job: Job, positions: Ints) -> list[Group]:
    """All that the trellis can take: not a scale that stands alone, nor a mean too far out."""
    return _groups_of(job, *_within_reach(job, positions), may_dither=False)


def groupings(job: Job, positions: Ints) -> Iterator[list[Group]]:
    """Ways to group some of the positions: with their outlying means, and without."""
    if job.settings.tolerance == 0 and _largest_uniform_chunk(job) < FAST_SIZES[0]:
        return
    positions, means, scales = _within_reach(job, positions)
    if len(positions) < 2:
        return
    if whole := _groups_of(job, positions, means, scales, may_dither=True):
        yield whole
    energies = (means / scales) ** 2
    kept = np.ones(len(positions), bool)
    mean_energy = energies.mean()
    while energies.max(where=kept, initial=0) > max(_WORTH_A_LOOK * mean_energy, _OUTLIER_ENERGY):
        kept = energies <= _OUTLIER_ENERGY * max(mean_energy, 1)
        mean_energy = energies.mean(where=kept)
        if rest := _groups_of(job, *_keep(kept, positions, means, scales), may_dither=True):
            yield rest
