"""Whether `auto` should plan a search, known without planning one."""

import math

import numpy as np

from codec.rcc.planning import fits
from codec.rcc.planning.blocks import BITS_PER_DOUBLING
from codec.rcc.planning.cuts import block_excess_bits
from codec.rcc.planning.plans import Job
from codec.shared.elementary import LN2
from codec.util.types import Floats, Ints

MOST_COORDINATES, MOST_KL_BITS = 2**14, 2**11  # Past either, the polar method is as small.
# Planning and tables read each class of each coordinate several times. With more classes than the
# first, that alone is slower than a normal's search; with more in all than the second, by seconds.
_MOST_CLASSES, _MOST_WEIGHTS = 2**14, 2**24


def is_small(job: Job) -> bool:
    classes = job.pair.p.classes
    if classes > _MOST_CLASSES and job.whole_size * classes > _MOST_WEIGHTS:
        return False
    if job.pair.size > MOST_COORDINATES:
        return False
    return bool(job.pair.divergences.sum() <= MOST_KL_BITS * LN2)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _normal_peaks(means: Floats, scales: Floats) -> Floats:
    """The largest log(q/p) of each coordinate."""
    room = 1 - scales * scales
    peaks = np.where(room > 0, means * means / (2 * room) - np.log(scales), np.inf)
    return np.where((means == 0) & (room == 0), 0, peaks)


def likely_size(job: Job, positions: Ints, budget: float, tolerance: float) -> tuple[float, float]:
    """A search's bits, a little low, and about its number of blocks. Logs are natural."""
    kl, fit = float(job.pair.divergences[positions].sum()), fits.SEARCH
    if not job.pair.gaussian:
        return fit.best_ratio * kl / LN2, 1 + kl / fit.usual_block_nats
    (means, scales), log_budget = job.pair.normals_at(positions), math.log(budget)
    variance = float(((means * scales) ** 2 + (1 - scales * scales) ** 2 / 2).sum())  # Of log(q/p).
    blocks = float(np.minimum(_normal_peaks(means, scales), log_budget).sum()) / log_budget
    if tolerance:
        # Solves kl / blocks + z sqrt(variance / blocks) = log N.
        spread = max(math.sqrt(-2 * math.log(tolerance)) - fit.tail_relief, 0) * math.sqrt(variance)
        root = (spread + math.sqrt(spread**2 + 4 * kl * log_budget)) / 2 / log_budget
        blocks = min(blocks, root**2)
    blocks = max(blocks, 1)
    excess = blocks * block_excess_bits(variance / blocks)
    return kl / LN2 + excess + BITS_PER_DOUBLING * math.log2(blocks), blocks
