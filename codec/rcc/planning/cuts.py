"""Choosing blocks: the fewest bits within a budget of candidates.

Every block costs about 3 bits over its KL, so larger is cheaper; but its candidates grow
exponentially. Cuts cost bits too, so several kinds of plan are priced and the cheapest kept.
"""

import math
from collections.abc import Iterator

import numpy as np

from codec._search import greedy_bounds, log_works
from codec.distributions.moments import KL, MOMENTS, ORDERS
from codec.distributions.rows import Records
from codec.rcc.planning import fits
from codec.rcc.planning.bias import Goal, size_blocks
from codec.rcc.planning.blocks import Blocks, even_bounds
from codec.rcc.search.noise import MRC, REJECTION
from codec.shared.elementary import LN2
from codec.shared.philox import Source, shuffle
from codec.util.types import Floats, Ints

# The budget holds for the average coordinate. Letting a rare block take this many times more
# spares the message a list of exceptions.
_OVERRUN = math.log(16)
_RETRY_MARGIN = 1.1  # A plan that overspent is made again for this much less than should fit.
# Past this many, classes outnumber the cells of a table, and much of a search runs in float64.
_RESOLVED_CLASSES = 256
# Candidates for the average coordinate. A long message gets fewer, to keep within so much work in
# all: about a minute of scanning, or of float64.
FULL_BUDGET, _SMALLEST_SCAN_BUDGET, SMALLEST_BUDGET = 2.0**20, 2.0**16, 2.0**12
_MOST_SCAN_WORK, _MOST_FLOAT_WORK = 2.0**38, 2.0**28

_USUAL_LENGTH_TENTHS = (1, 3, 5, 7)  # Quantiles of the longest blocks' lengths, tried as the usual.
_MOST_EVEN_BLOCKS = 4  # Times as many as uneven ones. More would lose to those, cuts and all.

GUMBEL_VARIANCE = math.pi**2 / 6  # Of log T for the winner, whose mean is -0.577 nat.
_WIDEST_SPREAD = 50  # Nats^2. It stands in where a moment is unbounded.


def budget_for(size: int, classes: int) -> float:
    """Candidates per coordinate: 2^20, or fewer where that would take minutes."""
    if classes > _RESOLVED_CLASSES:
        return min(max(_MOST_FLOAT_WORK / max(size, 1), SMALLEST_BUDGET), FULL_BUDGET)
    return min(max(_MOST_SCAN_WORK / max(size, 1), _SMALLEST_SCAN_BUDGET), FULL_BUDGET)


def block_excess_bits(variance: float) -> float:
    """What a block's index costs over its KL, if log(q/p) has this variance under q."""
    variance_in_bits = (variance + GUMBEL_VARIANCE) / LN2**2
    return math.log2(2 * math.pi * math.e * variance_in_bits) / 2 + fits.SEARCH.index_offset_bits


def log_ratio_variances(kl: Floats, first_moment: Floats) -> Floats:
    """Var_q[log r], from log E[r^s] = s KL + s^2 Var / 2 at the smallest order s."""
    variances = 2 * (first_moment - ORDERS[0] * kl) / ORDERS[0] ** 2
    return np.asarray(variances.clip(0, _WIDEST_SPREAD))


class _Planner:
    """Plans for the coordinates in one order."""

    def __init__(self, profile: Floats, goal: Goal, leniency: float, budget: float) -> None:
        self.size, self.goal, self.leniency = len(profile), goal, leniency
        self.limit = math.log(budget)
        self.totals = np.zeros((self.size + 1, profile.shape[1]))
        np.cumsum(profile, axis=0, out=self.totals[1:])

    def _affordable(self, bounds: Ints) -> bool:
        excess = log_works(self.totals, bounds, self.goal, self.leniency) - self.limit
        return bool(excess.max() <= _OVERRUN and np.exp(excess) @ np.diff(bounds) <= self.size)

    def longest(self, widest: int, overrun: float = 0.0) -> Ints:
        return greedy_bounds(self.totals, self.goal, self.leniency, self.limit + overrun, widest)

    def _of_usual_lengths(self, longest: Ints) -> Iterator[Ints]:
        """One usual length, cut short where it must be, makes the cuts cheap to send."""
        lengths = np.sort(np.diff(longest))
        usuals = {int(lengths[len(lengths) * tenths // 10]) for tenths in _USUAL_LENGTH_TENTHS}
        return filter(self._affordable, (self.longest(n, _OVERRUN / 2) for n in sorted(usuals)))

    def _fewest_even(self, too_few: int, enough: int) -> Iterator[Ints]:
        """Even blocks need no cuts sent at all. Yields nothing if `enough` are too few."""
        if self._affordable(even_bounds(self.size, enough)):
            while enough - too_few > 1:
                middle = (too_few + enough) // 2
                if self._affordable(even_bounds(self.size, middle)):
                    enough = middle
                else:
                    too_few = middle
            yield even_bounds(self.size, enough)

    def plans(self, widest: int) -> Iterator[Ints]:
        yield (longest := self.longest(widest))
        yield from self._of_usual_lengths(longest)
        most = min(_MOST_EVEN_BLOCKS * len(longest), self.size)
        yield from self._fewest_even((self.size - 1) // widest, most)

    def index_bits(self, bounds: Ints) -> float:
        """About the cost of the indices."""
        if self.goal.rule in (MRC, REJECTION):
            works = log_works(self.totals, bounds, self.goal, self.leniency)
            fit = fits.SEARCH
            excess = fit.mrc_excess_bits if self.goal.rule == MRC else fit.rejection_excess_bits
            return float(np.sum(works / LN2 + excess))
        # The winner's log K is about log r + log T. It varies within a block and between blocks.
        kl, moment = np.diff(self.totals[bounds[:, None], [KL, MOMENTS]], axis=0).T
        excess = block_excess_bits(log_ratio_variances(kl, moment).mean() + kl.var())
        return float(kl.sum() / LN2 + len(kl) * excess)


def longest_blocks(profile: Floats, goal: Goal, budget: float) -> Ints:
    """Bounds that make each block as long as the budget allows."""
    return _Planner(profile, goal, 1.0, budget).longest(len(profile))


def plan_blocks(
    profile: Floats, goal: Goal, leniency: float, budget: float, widest: int, source: Source
) -> tuple[Blocks, float]:
    """The cheapest blocks found, and about what they and their indices will cost in bits."""
    priced = []
    for shuffled in (False, True):
        ordered = profile[shuffle(*source, len(profile))] if shuffled else profile
        planner = _Planner(ordered, goal, leniency, budget)
        for bounds in planner.plans(widest):
            blocks = Blocks(bounds, shuffled and len(bounds) > 2)
            priced.append((blocks, blocks.bits() + planner.index_bits(bounds)))
    return min(priced, key=lambda plan: plan[1])


def _overspending(
    records: Records, profile: Floats, goal: Goal, blocks: Blocks, budget: float, source: Source
) -> float:
    """The blocks' true candidates over those that the budget allows, on average or at worst."""
    order = blocks.order(source)
    work = size_blocks(records[order], profile[order], blocks.bounds, goal)[2] / budget
    return float(max(work @ np.diff(blocks.bounds) / blocks.size, work.max() / math.exp(_OVERRUN)))


def plan_normal_blocks(
    records: Records, profile: Floats, goal: Goal, budget: float, widest: int, source: Source
) -> tuple[Blocks, float]:
    """`plan_blocks` for normals. Their leniency is a guess, so the plan is held to the budget."""
    asked, leniency = budget, fits.SEARCH.normal_leniency
    for _ in range(2):
        blocks, bits = plan_blocks(profile, goal, leniency, asked, widest, source)
        overspending = _overspending(records, profile, goal, blocks, budget, source)
        if overspending <= 1:
            return blocks, bits
        asked /= overspending * _RETRY_MARGIN
    return plan_blocks(profile, goal, 1.0, budget, widest, source)
