"""Each method's size in closed form, so that it has gradients.

The first axis of a tensor runs over messages, and each function gives bits for each message, at the
default settings. Means and scales are q's in p's standard units, and scales have size 1 along the
axes where they repeat. bench/estimates.py measures these against real sizes.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from codec.rcc.methods.index import search_budget
from codec.rcc.methods.polar import LARGEST_USUAL_CHUNK, chunk_bits
from codec.rcc.planning import fits
from codec.rcc.planning.blocks import BITS_PER_DOUBLING
from codec.rcc.planning.cuts import GUMBEL_VARIANCE
from codec.rcc.planning.prospects import MOST_COORDINATES, MOST_KL_BITS
from codec.rcc.polar import sizes as polar
from codec.rcc.settings import DEFAULT_EFFORT, Settings
from codec.rcc.trellis.sizes import group_bits, memory_for
from codec.shared.elementary import LN2

_TINY = 1e-6  # Keeps the slopes of roots and quotients finite.
_COUNT_BITS = 1  # The Golomb code's, for one block.


class LogRatios(NamedTuple):
    """Of each coordinate's log(q/p) under q, in nats: [messages, coordinates]."""

    means: Tensor
    variances: Tensor
    third_cumulants: Tensor
    peaks: Tensor

    @classmethod
    def of_normals(cls, means: Tensor, scales: Tensor) -> "LogRatios":
        excess, shifts = scales**2 - 1, (means * scales) ** 2
        figures = (
            (means**2 + excess) / 2 - scales.log(),
            shifts + excess**2 / 2,
            excess**3 + 3 * shifts * excess,
            (means**2 + excess.relu()) / (-2 * excess).clamp(min=_TINY) - scales.log(),
        )
        return cls(*(own.flatten(1) for own in figures))

    @classmethod
    def of_classes(cls, log_q: Tensor, log_p: Tensor) -> "LogRatios":
        shares, logs = log_q.exp(), log_q - log_p
        means = (shares * logs).sum(-1)
        second, third = ((shares * (logs - means[..., None]) ** n).sum(-1) for n in (2, 3))
        peaks = logs.where(shares > _TINY**2, 0).amax(-1)
        return cls(*(own.flatten(1) for own in (means, second, third, peaks)))


def _cut_bits(divergences: Tensor, blocks: Tensor) -> Tensor:
    """What a plan of several blocks costs: more if unlike coordinates make their lengths uneven."""
    unevenness = divergences.var(1, correction=0) / (divergences.mean(1).relu() + _TINY)
    each = fits.SEARCH.even_cut_bits + (unevenness**2 / 2).clamp(max=fits.SEARCH.uneven_cut_bits)
    header = fits.SEARCH.header_bits * (blocks - 1).clamp(max=1) + BITS_PER_DOUBLING * blocks.log2()
    return (blocks - 1) * each + header


def search_excess_bits(ratios: LogRatios) -> Tensor:
    """Over the KL; infinite for a message that is too large to search."""
    kl, variance, third, peak = (own.sum(1) for own in ratios)
    if (size := ratios.means.shape[1]) > MOST_COORDINATES:
        return torch.full_like(kl, math.inf)
    log_budget = math.log(search_budget(size, 0, Settings()))
    # The long tail of a q wider than p adds to log N, by Cornish and Fisher's expansion.
    skew = (fits.SEARCH.deviations**2 - 1) / 6 * third.relu() / (variance + _TINY)
    log_room = (log_budget - skew).clamp(min=log_budget / 4)
    # Solves kl / blocks + z sqrt(variance / blocks) = log N.
    spread = fits.SEARCH.deviations * (variance + _TINY).sqrt()
    root = spread + (spread**2 + 4 * kl.relu() * log_room).sqrt()
    blocks = ((root / 2 / log_room) ** 2).minimum(peak / log_budget).clamp(min=1)
    index = fits.SEARCH.index_bits + (variance / blocks + GUMBEL_VARIANCE).log2() / 2
    excess = blocks * index + _cut_bits(ratios.means, blocks) + _COUNT_BITS
    return excess.where(kl <= MOST_KL_BITS * LN2, math.inf)


def polar_excess_bits(kl_bits: Tensor, fit: polar.Fit) -> Tensor:
    """Over the KL, which is [messages, coordinates]."""
    places = polar.depths_of(kl_bits.nan_to_num(), torch) - polar.SHALLOWEST
    lower = places.detach().long()
    counts = places.new_zeros(len(places), len(polar.DEPTHS))
    counts = counts.scatter_add(1, lower, lower + 1 - places)
    counts = counts.scatter_add(1, lower + 1, places - lower)
    fewest = -(-kl_bits.shape[1] // LARGEST_USUAL_CHUNK)
    chunks = (kl_bits.detach().sum(1) / chunk_bits(DEFAULT_EFFORT)).floor().clamp(min=fewest)
    table = counts.new_tensor(polar.sureness(fit))
    excess: Tensor = chunks * polar.excess_bits(counts / chunks[:, None], table, fit)
    return excess


def rank_excess_bits(kl_bits: Tensor) -> Tensor:
    return fits.RANK.excess_bits * (fits.RANK.pace * (kl_bits.relu() + _TINY).sqrt()).tanh().sum(1)


def _group_bits(size: int, energies: Tensor, scales: Tensor) -> Tensor:
    rates = (energies.log2() / 2 - scales.log2()).relu()
    bits: Tensor = group_bits(size, rates, memory_for(DEFAULT_EFFORT))
    return bits


def _one_group_bits(means: Tensor, scales: Tensor) -> Tensor:
    """A trellis at the smallest scale."""
    energies = (means**2 + scales**2).flatten(1)
    return _group_bits(energies.shape[1], energies.mean(1), scales.flatten(1).amin(1))


def _many_groups_bits(means: Tensor, scales: Tensor) -> Tensor:
    """A trellis for each scale, as for the channels of an image."""
    repeats = means[0].numel() // scales[0].numel()
    energies = (means**2).sum_to_size(len(means), *scales.shape[1:]) / repeats + scales**2
    return _group_bits(repeats, energies, scales).flatten(1).sum(1)


def dither_bits(means: Tensor, scales: Tensor) -> Tensor:
    """All means come under one bell, and each scale is sent on the grid that costs the least."""
    flat, scales = means.flatten(1), scales.flatten(1)
    repeats, octaves = flat.shape[1] // scales.shape[1], scales.log2()
    variance = flat.var(1, correction=0, keepdim=True)
    ratios = (variance / scales**2 + _TINY**2).sqrt()
    centre = (1 + flat.mean(1) ** 2 / (variance + scales**2).mean(1)).log2()
    rates: Tensor = fits.DITHER.cells_squared(ratios).log2() / 2
    spread = octaves.var(1, correction=0) * (repeats * fits.DITHER.steps_per_octave) ** 2
    levels = scales.shape[1] * (1 + spread).log2() / 2
    return repeats * rates.sum(1) + levels + centre + fits.DITHER.part_bits


def quantised_bits(means: Tensor, scales: Tensor) -> Tensor:
    """The cheaper of the trellis and dither, for a normal q. Neither looks at p."""
    bits = _one_group_bits(means, scales).minimum(dither_bits(means, scales))
    repeating = 1 < scales[0].numel() < means[0].numel()
    return bits.minimum(_many_groups_bits(means, scales)) if repeating else bits
