"""Which coordinates the polar method takes. Needles and far outliers are left to another method.

This reads q and p alone: a choice that depended on a draw would bias it.
"""

import math
from typing import NamedTuple

import numpy as np

from codec.distributions.arrays import gather
from codec.distributions.pair import Pair
from codec.rcc.planning import fits
from codec.rcc.planning.plans import exact_method
from codec.rcc.polar import sizes
from codec.shared.elementary import LN2
from codec.util.types import Floats, Ints, Mask

_RAREST_CLASS, _NEGLIGIBLE_WEIGHT = 2.0**-30, 2.0**-30


class Reach(NamedTuple):
    positions: Ints
    kl_bits: float
    depth_counts: Floats


def fit_of(pair: Pair) -> sizes.Fit:
    return sizes.fit_for(pair.p.classes, has_edges=pair.p.discrete or pair.q.bounded)


def _has_unplaced_class(pair: Pair, positions: Ints) -> Mask:
    """Whether q has mass on a class too rare for float64 to place among p's running totals."""
    rare = pair.p.weights < _RAREST_CLASS  # The largest weight is 1.
    if not rare.any():
        return np.zeros(len(positions), bool)
    unplaced = np.asarray((rare & (pair.q.weights > _NEGLIGIBLE_WEIGHT)).any(axis=-1))
    return gather(unplaced, pair.shape, positions)


def _deepest_worth_taking(counts: Floats, fit: sizes.Fit) -> float:
    """A few coordinates that go far deeper than the rest are cheaper by another method."""
    kept = np.tril(np.broadcast_to(counts, (len(counts), len(counts))))  # A row for each depth.
    others = np.maximum(counts.sum() - kept.sum(axis=1), 0)
    labels = others * np.log2(np.e * counts.sum() / np.maximum(others, 1))
    part = fits.CHOICE.needles_part_bits * np.minimum(others, 1)
    elsewhere = labels + fits.CHOICE.needle_bits * others + part
    prices = sizes.excess_bits(kept, sizes.sureness(fit), fit) + elsewhere
    prices[: -sizes.SHALLOWEST] = np.inf
    best = len(prices) - 1 - int(np.argmin(prices[::-1]))
    return float(sizes.DEPTHS[best] + 0.5) if others[best] >= 0.5 else math.inf


def reach_of(pair: Pair, positions: Ints) -> Reach:
    nats = pair.divergences if len(positions) == pair.size else pair.divergences[positions]
    kl_bits = nats / LN2
    if exact_method(pair.q, pair.p) == "polar":  # No other method would take them.
        return Reach(positions, float(kl_bits.sum()), sizes.depth_counts(kl_bits))
    taken = kl_bits <= sizes.DEEPEST
    if pair.p.classes:
        taken &= ~_has_unplaced_class(pair, positions)
    if not taken.all():
        positions, kl_bits = positions[taken], kl_bits[taken]
    counts = sizes.depth_counts(kl_bits)
    if len(positions):
        taken = kl_bits <= _deepest_worth_taking(counts, fit_of(pair))
        if taken.any() and not taken.all():
            counts = np.maximum(counts - sizes.depth_counts(kl_bits[~taken]), 0)
            positions, kl_bits = positions[taken], kl_bits[taken]
    return Reach(positions, float(kl_bits.sum()), counts)
