"""What a polar chunk costs over its KL, in closed form. Nothing here is part of a format.

A coordinate's digits are nearly sure down to some *depth*, and nearly fair after it. Only the
digits between cost more than they tell, and the tree sorts out all but a power of their number. So
the size follows from how many coordinates have each depth.

`excess_bits` takes NumPy arrays, or torch tensors with gradients. `python -m bench.polar_fit` fits
the numbers again.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from codec.shared.elementary import LN2
from codec.util.types import Floats

SHALLOWEST, DEEPEST = -12, 30
DEPTHS = np.arange(SHALLOWEST, DEEPEST + 1)
_LEVELS = np.arange(DEEPEST + 10)
_SPARSE_POWER = 0.25  # Stands for a logarithm, over the range that matters.
_TINY = 1e-12  # Keeps the slopes of powers finite.


class Fit(NamedTuple):
    # A level with u undecided digits costs undecided_bits * u^power, and a header if u is not tiny.
    undecided_bits: float
    power: float
    header_bits: float
    header_from: float
    # A digit's odds of being sure are 1 this many levels above its depth, and fall by `fall`
    # octaves with each level.
    lead: float
    fall: float
    chunk_bits: float
    # A few sure digits among many fair ones sort out less well: so much more for each, times a
    # small power of how rare they are.
    sparse_bits: float


SMOOTH = Fit(1.08, 0.696, 4.84, 5.58, -0.544, 1.26, 30.4, 0.438)
BOXED = Fit(0.644, 0.784, 6.94, 6.16, -0.755, 0.865, 38.1, 0.0)  # For a q with bounds.
STEPPED = Fit(0.283, 0.818, 9.02, 18.7, -1.09, 0.689, 25.0, 0.276)  # For few classes.
SCATTERED = Fit(3.6, 0.657, 0.0, 334.0, 0.41, 1.35, 31.8, 0.0)  # For many.
_FEW_CLASSES = 16


def fit_for(classes: int, has_edges: bool = False) -> Fit:
    """`classes` is 0 for a continuous q."""
    if classes > _FEW_CLASSES:
        return SCATTERED
    return STEPPED if classes else BOXED if has_edges else SMOOTH


def depths_of(kl_bits: Any, library: Any = np) -> Any:
    """That of a normal with this KL: log2 of its signal over its noise. It lies within DEPTHS."""
    signal = library.exp(2 * LN2 * kl_bits.clip(0, DEEPEST)) - 1 + 4.0**SHALLOWEST
    return (library.log(signal) / (2 * LN2)).clip(SHALLOWEST, DEEPEST - 1e-3)


def depth_counts(kl_bits: Floats) -> Floats:
    """How many coordinates have each of DEPTHS. One between two counts partly for each."""
    places = depths_of(kl_bits.astype(np.float32)) - SHALLOWEST
    lower = places.astype(np.intp)
    upper_shares = np.bincount(lower, places - lower, len(DEPTHS))
    return np.bincount(lower, minlength=len(DEPTHS)) - upper_shares + np.roll(upper_shares, 1)


@cache
def sureness(fit: Fit) -> Floats:
    """[depths, levels]: the mean square of a digit's bias."""
    first_odds = 2 * np.minimum(DEPTHS, 0) + fit.fall * (np.maximum(DEPTHS, 0) - fit.lead)
    table = 1 / (1 + 2.0 ** (fit.fall * _LEVELS - first_odds[:, None]))
    table[0] = 0  # Where q is p.
    return np.asarray(table)


def excess_bits(counts: Any, table: Any, fit: Fit) -> Any:
    """`counts` is [..., depths], and `table` is `sureness(fit)` in its array type."""
    # Not a product of matrices, which would wake the threads of a BLAS.
    sure, very_sure = ((counts[..., None] * own).sum(-2) + _TINY for own in (table, table**2))
    size = counts.sum(-1)[..., None] + _TINY
    undecided = (sure * (1 - sure / size)).clip(_TINY)
    # The first factor is near 1 where digits are either sure or fair, and small where all lean.
    sparse = fit.sparse_bits * (very_sure / sure) ** 2 * (size / (1 + sure)) ** _SPARSE_POWER
    headers = fit.header_bits * sure / (sure + fit.header_from)
    levels = (fit.undecided_bits + sparse) * undecided**fit.power + headers
    return levels.sum(-1) + fit.chunk_bits


class Trials(NamedTuple):
    """When an estimate codes a chunk in place of the closed form, and how often."""

    # The closed form serves if the KL is this share of the size, and the tails are normal: no scale
    # is wider than the second, and few means lie further out than the third.
    trusted_share: float = 0.85
    wide_scale: float = 1.1
    far_mean: float = 4
    rare_share: float = 3e-4
    variance_per_bit: float = 4  # A rough bound, for a chunk's size.


class Stopping(NamedTuple):
    """When a chunk ends. These decide the size and the time, and never the distribution."""

    rejections_per_roughness: float = 0.1
    level_bits: float = 4  # What one more level costs, where it has next to nothing to say.
    rehearsal_margin: float = 8  # A rehearsal must see so many times too many rejections to go on.


TRIALS, STOPPING = Trials(), Stopping()
