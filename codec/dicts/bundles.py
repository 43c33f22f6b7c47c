"""Which small leaves of a dict are joined into *bundles*, each of which is coded as one sample.

A leaf that goes alone pays a planner's time, and about 70 bits if it takes the trellis. In a bundle
it pays neither, but a trellis spends alike on all its coordinates: a bias near 0 beside a variance
near 100 would lose bits on each. So leaves share a bundle if they are alike, or too faint to lose.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from codec.dicts.leaves import Leaf
from codec.distributions.law import Law
from codec.distributions.pair import Pair, Place, has_rows
from codec.rcc.planning import fits
from codec.rcc.planning.choice import scales_repeat
from codec.shared.quantiles import NORMAL

LARGEST_BUNDLE = 2**18  # In `weight_of`. The format's limit: a decoder copies p's parameters.

_LARGEST_SHARER = 2**16  # The polar method loses less on many leaves together than on each.
_LARGEST_SHARER_OF_ONE_SCALE = 2**14  # A larger leaf takes longer to code than to plan.
# Joining loses the axes along which scales repeat, and those are worth more to a larger leaf.
_LARGEST_SHARER_OF_MANY_SCALES = 2**10
_MOST_MEMBERS = 2**10  # Of a trellis's bundle, which keeps the time to find them linear.


class _Uniform(NamedTuple):
    """A normal leaf of one scale. Both figures are in p's standard units."""

    leaf: Leaf
    scale: float
    energy: float  # The mean of mean^2 + scale^2.


def weight_of(p: Law, size: int) -> int:
    return size * max(p.classes, 1)


def _alike(leaves: list[_Uniform]) -> Iterator[tuple[list[Leaf], float]]:
    """The cheapest cuts of the sorted leaves, each with its bits, by dynamic programming."""
    steps = fits.BUNDLING.scale_steps_per_octave
    leaves.sort(key=lambda own: (round(steps * math.log2(own.scale)), own.energy))
    sizes, scales, energies = np.array([(own.leaf.size, *own[1:]) for own in leaves]).T
    least, cuts = np.zeros(len(leaves) + 1), []
    for last in range(len(leaves)):
        firsts = np.arange(last, max(last - _MOST_MEMBERS, -1), -1)
        counts, lowest = np.cumsum(sizes[firsts]), np.minimum.accumulate(scales[firsts])
        ratios = np.cumsum(sizes[firsts] * energies[firsts]) / counts / lowest**2
        bits = np.where(counts <= LARGEST_BUNDLE, counts * np.log2(ratios) / 2, np.inf)
        best = int(np.argmin(least[firsts] + bits))
        least[last + 1] = least[firsts[best]] + bits[best] + fits.BUNDLING.fixed_bits
        cuts.append((int(firsts[best]), float(bits[best])))
    stop = len(leaves)
    while stop:
        start, price = cuts[stop - 1]
        yield [own.leaf for own in leaves[start:stop]], price
        stop = start


def _filled(leaves: Sequence[Leaf]) -> Iterator[list[Leaf]]:
    """Leaves in bundles of one kind each, which are as full as they may be."""
    bundles: dict[object, list[Leaf]] = defaultdict(list)
    weights: dict[object, int] = defaultdict(int)
    for leaf in leaves:
        kind, weight = (leaf.q.kind, leaf.p.kind), weight_of(leaf.p, leaf.size)
        if weights[kind] + weight > LARGEST_BUNDLE:
            yield bundles.pop(kind)
            weights[kind] = 0
        bundles[kind].append(leaf)
        weights[kind] += weight
    yield from bundles.values()


def choose_bundles(leaves: Sequence[Leaf]) -> list[list[Leaf]]:
    """Bundles of two leaves or more, each in the order given. No sample has been drawn yet."""
    uniform: dict[int, list[_Uniform]] = defaultdict(list)
    bundles, mixed = [], []
    for leaf in leaves:
        if not 0 < weight_of(leaf.p, leaf.size) <= _LARGEST_SHARER:
            continue
        pair = Pair(leaf.q, leaf.p, Place.of_leaf(leaf.path, leaf.shape))
        leaf = leaf._replace(q=pair.q)  # Within p's bounds, by its own dtype's rounding.
        scale = float(pair.scale[0])
        normal = leaf.q.family == NORMAL and has_rows(leaf.q, leaf.p)
        if normal and np.allclose(pair.scale, scale, rtol=1e-3, atol=0):
            if leaf.size <= _LARGEST_SHARER_OF_ONE_SCALE:
                energy = float(np.mean(pair.mean**2)) + scale**2
                uniform[leaf.p.family].append(_Uniform(leaf, scale, energy))
        elif leaf.size <= _LARGEST_SHARER_OF_MANY_SCALES or not (normal and scales_repeat(pair)):
            mixed.append(leaf)
    for own in uniform.values():
        for members, bits in _alike(own):
            if (
                bits < fits.BUNDLING.fewest_trellis_bits
                and sum(m.size for m in members) < _LARGEST_SHARER_OF_MANY_SCALES
            ):
                mixed += members
            else:
                bundles.append(members)
    order = {leaf.path: number for number, leaf in enumerate(leaves)}
    return [
        sorted(members, key=lambda leaf: order[leaf.path])
        for members in (*bundles, *_filled(mixed))
        if len(members) > 1
    ]
