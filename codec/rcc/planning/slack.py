"""Shortens the searches whose tables have much slack.

A scan is fast because its tables stop nearly all candidates. They cannot where q's tails are
heavier than p's, or where many classes share a cell: then much of the search runs in float64, a
hundred times slower. A pilot scan of a few typical blocks measures that, whatever its cause.
"""

from dataclasses import replace

import numpy as np

from codec._search import OCTAVES
from codec.distributions import moments
from codec.distributions.moments import KL, PEAK
from codec.distributions.rows import Records, Rows, all_gaussian
from codec.rcc.planning import fits
from codec.rcc.planning.bias import Goal, size_blocks
from codec.rcc.planning.cuts import SMALLEST_BUDGET, budget_for, longest_blocks
from codec.rcc.search.noise import PFR
from codec.rcc.search.races import Races
from codec.rcc.search.scanners import cpu_scanner
from codec.rcc.search.waves import start_search
from codec.shared.philox import shuffle
from codec.util.types import Floats, Mask

# Coordinates of candidates. So few take a tenth of a second even if all are rescored.
_NEGLIGIBLE_WORK = 2**22
# In times the scan of a full budget, which is about what a normal q takes: a search slower than
# the first is cut down to the second. Shorter blocks cost bits, so a little slack is left alone.
_TOLERATED_TIME, _AIMED_TIME = 4, 2

_PILOT_BLOCKS, _PILOT_CANDIDATES, _PILOT_ROWS = 6, 2048, 2**14
_PILOT_WEIGHTS = 2**20  # Past so many classes in all, it takes no further block.
_PILOT_KEY = 0  # Not the message's, so that a plan says nothing of the sample.


def _may_have_slack(records: Records) -> bool:
    return not (all_gaussian(records) and records["scale"].max() <= 1)


def rescoring_cost(classes: int) -> float:
    fit = fits.SEARCH
    of_classes = min(fit.few_classes_cost + classes * fit.cost_per_class, fit.many_classes_cost)
    return of_classes if classes else fit.continuous_cost


def contending_shares(races: Races, work: Floats) -> Floats:
    """The share of each race's candidates that its tables would let through."""
    # The same tables on every processor, so that all make the same plan.
    scanner = replace(cpu_scanner(threads=1), wide_lookups=False)
    search, scan = start_search(scanner, races)
    thresholds = search.sums_for(np.log(work * fits.SEARCH.contending_share)).repeat(OCTAVES)
    spans = np.array([(block, 0, _PILOT_CANDIDATES) for block in range(len(races))])
    found = scan(thresholds, spans, len(races) * _PILOT_CANDIDATES)
    return np.bincount(found[:, 0], minlength=len(races)) / _PILOT_CANDIDATES


def _pilot(rows: Rows, profile: Floats, goal: Goal, budget: float) -> tuple[float, float]:
    """For the average coordinate at this budget: its candidates, and its time in scans of one."""
    bounds = longest_blocks(profile, goal, budget)[: _PILOT_BLOCKS + 1]
    classes = int(rows.records["classes"][0])
    bounds = bounds[: np.searchsorted(bounds * classes, _PILOT_WEIGHTS) + 1]
    rows = rows.take(slice(bounds[-1]))
    limits, _, work, sums = size_blocks(rows.records, profile, bounds, goal)
    keys = np.full(len(limits), _PILOT_KEY)
    races = Races(PFR, 0, rows, bounds, keys, limits, sums[:, PEAK], sums[:, KL])
    slowdowns = 1 + contending_shares(races, work) * rescoring_cost(classes)
    weights = races.widths / bounds[-1]
    return float(weights @ work), float(weights @ (work * slowdowns))


def affordable_budget(rows: Rows, profile: Floats, goal: Goal, budget: float) -> float:
    """`budget`, or less if a search of these rows would take many times a normal's."""
    size = len(profile)
    if size * budget <= _NEGLIGIBLE_WORK or not _may_have_slack(rows.records):
        return budget
    normal_time = budget_for(size, classes=0)
    typical = shuffle(_PILOT_KEY, 0, size)[:_PILOT_ROWS]
    rows, profile = rows.take(typical), profile[typical]
    # Narrower blocks also have less slack, so the first cut goes only half way, in logarithms.
    for boldness in (0.5, 1.0):
        candidates, time = _pilot(rows, profile, goal, budget)
        if time <= _TOLERATED_TIME * normal_time:
            break
        shorter = min(candidates, budget) * (_AIMED_TIME * normal_time / time) ** boldness
        budget = min(budget, max(shorter, SMALLEST_BUDGET))
    return budget


def too_slow_as_one_block(rows: Rows, work: Floats, goal: Goal, budget: float) -> Mask:
    """For messages of one size, end to end in `rows`, that each need `work` candidates."""
    size, slow = len(rows.records) // len(work), np.zeros(len(work), bool)
    for message in np.flatnonzero((work * size > _NEGLIGIBLE_WORK) & (work <= budget)):
        own = rows.take(slice(message * size, (message + 1) * size))
        if _may_have_slack(own.records):
            own_profile = moments.profile(*own, goal.tolerance)
            slow[message] = work[message] > affordable_budget(own, own_profile, goal, budget)
    return slow
