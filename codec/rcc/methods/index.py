"""The methods that send a candidate's index: pfr, orc, mrc and rejection."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from codec.distributions.moments import KL, MOMENTS, PEAK, UNBOUNDED
from codec.distributions.rows import Rows
from codec.errors import DecodeError, ToleranceError
from codec.format.columns import read_column, write_column
from codec.format.payload import Reader, Writer
from codec.rcc.planning import fits
from codec.rcc.planning.bias import MAX_SEARCH, Goal, size_blocks
from codec.rcc.planning.blocks import Blocks
from codec.rcc.planning.cuts import budget_for, log_ratio_variances, plan_blocks, plan_normal_blocks
from codec.rcc.planning.index_sizes import expected_index_bits, has_lone_widths
from codec.rcc.planning.plans import (
    Bias,
    Context,
    CouldWin,
    Job,
    Outline,
    Part,
    Plan,
    Workers,
    exact_method,
)
from codec.rcc.planning.prospects import is_small, likely_size
from codec.rcc.planning.slack import affordable_budget
from codec.rcc.search.noise import PFR, REJECTION, RULES
from codec.rcc.search.races import Races
from codec.rcc.settings import DEFAULT_EFFORT, Settings
from codec.shared.elementary import LN2
from codec.shared.philox import MAX_CANDIDATES, Source, candidate_uniforms
from codec.util.types import Floats, Ints, Mask

_WIDTH, _MOST_WIDTH = "the width of an index", MAX_CANDIDATES.bit_length() - 1
_MOST_WORK_UNDER_AUTO = 2.0**31  # Candidates times coordinates: about half a second.
# A plan with more blocks than were guessed is made again, with room for a few more still.
_MOST_TRIES, _RETRY_SHARE = 3, 0.8


def floor_log2(values: Ints) -> Ints:
    return np.frexp(values)[1].astype(np.int64) - 1


def _columns(method: str, blocks: int, as_one: bool) -> int:
    """Those that hold the blocks' widths. So few as would not repay a column's header go singly."""
    return 1 if as_one or not has_lone_widths(method == "mrc", blocks) else blocks


@dataclass(frozen=True)
class RacePart:
    """Each block's index, as a coded width and that many raw bits.

    For mrc the width is log2 N and the bits are the index. For the others, whose indices are
    mostly small, the bits are those of index + 1 after its leading one.
    """

    method: str
    positions: Ints
    blocks: Blocks
    widths: Ints
    indices: Ints

    @classmethod
    def of(
        cls, method: str, positions: Ints, blocks: Blocks, indices: Ints, limits: Ints
    ) -> "RacePart":
        widths = floor_log2(2 * limits - 1 if method == "mrc" else indices + 1)
        return cls(method, positions, blocks, widths, indices)

    @property
    def outline(self) -> Outline:
        return Outline(self.blocks.count)

    def write(self, writer: Writer) -> None:
        self.blocks.write(writer)
        columns = _columns(self.method, self.blocks.count, writer.adaptive)
        for own in self.widths.reshape(columns, -1):
            write_column(writer, own, _WIDTH)
        leads = 0 if self.method == "mrc" else (1 << self.widths) - 1
        writer.raw.write_array(self.indices - leads, self.widths)

    @classmethod
    def read(cls, method: str, reader: Reader, context: Context, positions: Ints) -> "RacePart":
        blocks = Blocks.read(reader, len(positions))
        reader.charge("plan")
        columns = _columns(method, blocks.count, reader.adaptive or reader.version.legacy)
        each = blocks.count // columns
        widths = np.concatenate(
            [read_column(reader, each, _MOST_WIDTH, _WIDTH) for _ in range(columns)]
        )
        indices = reader.raw.read_array(widths) + (0 if method == "mrc" else (1 << widths) - 1)
        reader.charge("indices")
        if indices.max() >= MAX_CANDIDATES:
            raise DecodeError("an index is out of range")
        return cls(method, positions, blocks, widths, indices)

    def uniforms(self, source: Source) -> Floats:
        return candidate_uniforms(*source, self.positions, self.blocks.spread(self.indices, source))

    def values(self, context: Context) -> Floats:
        u = self.uniforms(context.source)
        return context.p.quantiles(u, 1 - u, context.shape, self.positions)


def goal_of(settings: Settings, bounded: bool) -> Goal:
    """`bounded`: whether each coordinate alone could run to its stop."""
    rule = RULES.get(settings.method, PFR)
    return Goal(
        rule, settings.block_tolerance, rule == REJECTION or (settings.method == "pfr" and bounded)
    )


def can_stop(profile: Floats) -> Mask:
    return profile[:, PEAK] <= math.log(MAX_SEARCH)


def _lone_work(rows: Rows, profile: Floats, goal: Goal) -> Floats:
    """The candidates that each coordinate would need as a block of its own."""
    return size_blocks(rows.records, profile, np.arange(len(profile) + 1), goal)[2]


@dataclass(frozen=True)
class RacePlan:
    method: str
    rows: Rows
    profile: Floats
    goal: Goal
    source: Source
    blocks: Blocks
    bits: float

    @property
    def positions(self) -> Ints:
        return np.ascontiguousarray(self.rows.records["position"])

    @cached_property
    def _sized(self) -> tuple[Races, Bias]:
        order, bounds = self.blocks.order(self.source), self.blocks.bounds
        rows = self.rows.take(order)
        limits, biases, _, sums = size_blocks(rows.records, self.profile[order], bounds, self.goal)
        keys = np.full(len(limits), self.source.key)
        peaks, divergences = sums[:, PEAK].copy(), sums[:, KL].copy()
        races = Races(
            self.goal.rule, self.source.step, rows, bounds, keys, limits, peaks, divergences
        )
        return races, Bias(float(biases.max()), float(biases.sum()))

    @property
    def races(self) -> Races:
        return self._sized[0]

    @property
    def bias(self) -> Bias:
        return self._sized[1]

    def expected_bits(self) -> float:
        ordered = self.profile[self.blocks.order(self.source), MOMENTS]
        moments = np.add.reduceat(ordered, self.blocks.bounds[:-1])
        variances = log_ratio_variances(self.races.divergences, moments)
        return self.blocks.bits() + expected_index_bits(self.races, variances)

    def finish(self, winners: Ints, workers: Workers) -> Part:
        return RacePart.of(self.method, self.positions, self.blocks, winners, self.races.limits)


def effort_factor(effort: int) -> float:
    """On a budget of candidates. Above the default, four times the time would save only 2%."""
    return (2.0 if effort > DEFAULT_EFFORT else 4.0) ** (effort - DEFAULT_EFFORT)


def search_budget(size: int, classes: int, settings: Settings) -> float:
    budget = budget_for(size, classes)
    if settings.method == "auto":
        budget = min(budget, _MOST_WORK_UNDER_AUTO / max(size, 1))
    return budget * effort_factor(settings.effort)


def job_budget(job: Job, positions: Ints) -> float:
    """A piece has the budget that the whole sample would."""
    size = len(positions) * job.whole_size // job.pair.size
    return search_budget(size, job.pair.p.classes, job.settings)


def require_reach(job: Job, rows: Rows, profile: Floats, goal: Goal) -> None:
    """Refuses a coordinate that the method which the caller named cannot reach."""
    if (reached := _lone_work(rows, profile, goal) <= MAX_SEARCH).all():
        return
    pair, settings, position = job.pair, job.settings, int(rows.records["position"][~reached][0])
    where, way_out = pair.where(position), f'use "auto" or "{exact_method(pair.q, pair.p)}"'
    if settings.method == "rejection" and job.profile[position, PEAK] >= UNBOUNDED:
        raise ToleranceError(
            f'method "rejection" needs a bounded q/p, which this {pair.q.name} q and '
            f"{pair.p.name} p do not have{where}: {way_out}"
        )
    raise ToleranceError(
        f'method "{settings.method}" cannot reach the tolerance of {settings.block_tolerance:g} '
        f"with 2^28 candidates{where}, where KL is {pair.divergences[position] / LN2:.3g} "
        f"bits: {way_out}"
    )


def _search(job: Job, method: str, positions: Ints, goal: Goal) -> RacePlan:
    rows, profile = job.pair.rows.take(positions), job.profile[positions]
    budget, widest = job_budget(job, positions), job.settings.widest_block
    # Slack is measured against the default's time, and then given the effort's share.
    factor = effort_factor(job.settings.effort)
    budget = factor * affordable_budget(rows, profile, goal, budget / factor)
    if job.pair.gaussian and job.settings.method == "auto":
        blocks, bits = plan_normal_blocks(rows.records, profile, goal, budget, widest, job.source)
    else:
        leniency = fits.SEARCH.normal_leniency if job.pair.gaussian else 1.0
        blocks, bits = plan_blocks(profile, goal, leniency, budget, widest, job.source)
    return RacePlan(method, rows, profile, goal, job.source, blocks, bits)


def plan(job: Job, positions: Ints) -> list[Plan]:
    goal = goal_of(job.settings, bool(can_stop(job.profile[positions]).all()))
    require_reach(job, job.pair.rows.take(positions), job.profile[positions], goal)
    return [_search(job, job.settings.method, positions, goal)]


def _search_within(job: Job, positions: Ints, allowed: float, blocks: float) -> RacePlan | None:
    """A search of what it can reach, whose blocks' biases add up to at most `allowed`."""
    tolerance = min(job.settings.block_tolerance, allowed / math.ceil(blocks))
    for _ in range(_MOST_TRIES):
        own = replace(job, settings=replace(job.settings, tolerance=tolerance))
        goal = goal_of(own.settings, bounded=False)
        work = _lone_work(job.pair.rows.take(positions), own.profile[positions], goal)
        if len(searched := positions[work <= job_budget(own, positions)]) == 0:
            break
        if (plan := _search(own, "pfr", searched, goal)).bias.total <= allowed:
            return plan
        tolerance = min(tolerance, allowed / plan.blocks.count) * _RETRY_SHARE
    return None


def offers(job: Job, positions: Ints, could_win: CouldWin) -> Iterator[list[Plan]]:
    """For a small message. A search is slow to plan, so an estimate must leave it a chance."""
    if not is_small(job):
        return
    allowed = job.settings.total_tolerance(job.pair.size / job.whole_size)
    tolerance, budget = min(job.settings.block_tolerance, allowed), job_budget(job, positions)
    hopeful = positions[job.pair.divergences[positions] <= math.log(budget)]
    if len(hopeful) == 0:
        return
    bits, blocks = likely_size(job, hopeful, budget, tolerance)
    if could_win(hopeful, bits) and (plan := _search_within(job, hopeful, allowed, blocks)):
        yield [plan]
