"""The messages of a batch that fit one block or two halves, planned and finished together.

This second way to a search's plan exists for speed alone: a message of a few bits costs less to
search than a planner's Python costs to run.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from codec.distributions.moments import KL, PEAK, profile
from codec.distributions.pair import Pair, has_rows
from codec.distributions.rows import Rows
from codec.format.payload import golomb_bits
from codec.rcc.methods.index import RacePart, can_stop, goal_of, search_budget
from codec.rcc.planning import fits
from codec.rcc.planning.bias import Sizes, size_blocks
from codec.rcc.planning.blocks import Blocks, even_bounds
from codec.rcc.planning.plans import Bias, is_one_token
from codec.rcc.planning.slack import too_slow_as_one_block
from codec.rcc.search.noise import RULES
from codec.rcc.search.races import Races
from codec.rcc.settings import Settings
from codec.shared.elementary import LN2
from codec.shared.philox import Source, candidate_uniforms
from codec.util.threads import share_out, thread_count
from codec.util.types import Floats, Ints

_ROWS_PER_THREAD = 2**12  # Fewer do not repay a thread's start.

Outcome = tuple[int, ...]  # A message's widths, and then its indices.


@dataclass(frozen=True)
class Alike:
    """Messages with the same blocks. Their races lie end to end."""

    method: str
    messages: Ints
    blocks: Blocks
    races: Races
    block_biases: Floats  # [messages, blocks]

    def biases(self) -> Iterator[Bias]:
        largest, total = self.block_biases.max(axis=1), self.block_biases.sum(axis=1)
        return map(Bias, largest.tolist(), total.tolist())

    def expected_bits(self) -> float:
        """Of the first message's blocks, its indices' widths, and its indices."""
        races = self.races.take(0, self.blocks.count)
        logs = (races.peaks if self.method == "rejection" else races.divergences) / LN2
        widths = np.maximum(logs + fits.SEARCH.index_offset_bits, logs / 2)
        if self.method == "mrc":
            widths = np.ceil(np.log2(races.limits))
        blocks = 1 if self.blocks.count == 1 else self.blocks.bits()
        return float(blocks + sum(golomb_bits(round(own), 1) + own for own in widths.tolist()))

    def uniforms(self, winners: Ints) -> Floats:
        """Those of the winning candidates, end to end."""
        count, races = self.blocks.count, self.races
        indices = winners.reshape(-1, count).repeat(np.diff(self.blocks.bounds), axis=1)
        positions = np.arange(self.blocks.size)
        return candidate_uniforms(races.keys[::count, None], races.step, positions, indices).ravel()

    def parts(self, winners: Ints) -> Iterator[tuple[Outcome, list[RacePart]]]:
        """Few bits have few outcomes, so most messages share their part with others."""
        positions, count = np.arange(self.blocks.size), self.blocks.count
        widths = RacePart.of(self.method, positions, self.blocks, winners, self.races.limits).widths
        columns = np.hstack([widths.reshape(-1, count), winners.reshape(-1, count)])
        outcomes = list(map(tuple, columns.tolist()))
        distinct = {
            own: [RacePart(self.method, positions, self.blocks, *np.reshape(own, (2, count)))]
            for own in set(outcomes)
        }
        return ((own, distinct[own]) for own in outcomes)


def _bounds_of(messages: int, blocks: Blocks) -> Ints:
    return even_bounds(messages * blocks.size, messages * blocks.count)


def _sizes(rows: Rows, blocks: Blocks, settings: Settings) -> Sizes:
    """`size_blocks` for each message's blocks, on several threads if there are many."""
    count = len(rows.records) // blocks.size

    def size_share(share: int, shares: int) -> Sizes:
        start, stop = share * count // shares, (share + 1) * count // shares
        records = rows.records[start * blocks.size : stop * blocks.size]
        bounds = _bounds_of(stop - start, blocks)
        profiles = profile(records, rows.class_data, settings.block_tolerance)
        sizes = size_blocks(records, profiles, bounds, goal_of(settings, bounded=False))
        if settings.method == "pfr":
            stops = can_stop(profiles).reshape(-1, blocks.size).all(axis=1)
            exact = size_blocks(records, profiles, bounds, goal_of(settings, bounded=True))
            for values, exact_values in zip(sizes, exact, strict=True):
                values[stops] = exact_values[stops]
        return sizes

    shares = min(thread_count(settings.threads), count, len(rows.records) // _ROWS_PER_THREAD)
    limits, biases, work, sums = map(
        np.concatenate, zip(*share_out(size_share, shares), strict=True)
    )
    return limits, biases, work, sums


def _rows_of(rows: Rows, size: int, chosen: Ints) -> Rows:
    if len(chosen) * size == len(rows.records):
        return rows
    return Rows(rows.records.reshape(-1, size)[chosen].ravel(), rows.class_data)


def _may_halve(pair: Pair, size: int, settings: Settings) -> bool:
    """Whether two halves are as small as the planner's choice. A stream makes dither cheaper."""
    is_auto = settings.method == "auto" and not settings.in_stream
    return is_auto and pair.gaussian and 2 <= size <= settings.widest_block


def plan_few_blocks(
    pair: Pair, kl: Floats, sources: Sequence[Source], settings: Settings, whole_size: int
) -> Iterator[Alike]:
    """`pair` holds a message for each source, end to end. Those that do not fit are left out."""
    size, classes = pair.size // len(sources), pair.p.classes
    method = "pfr" if settings.method == "auto" else settings.method
    if not size or method not in RULES or (classes and settings.drift):
        return
    if is_one_token(size, classes, settings) or not has_rows(pair.q, pair.p):
        return
    budget, narrow = search_budget(whole_size, classes, settings), size <= settings.widest_block
    allowed = settings.total_tolerance(size / whole_size)
    # A block too wide to search will do only if its first candidate does.
    most_kl = math.log(budget) if narrow else 2 * min(settings.block_tolerance, allowed) ** 2
    waiting = np.flatnonzero(kl <= most_kl)
    for count in (1, 2) if _may_halve(pair, size, settings) else (1,):
        if len(waiting) == 0:
            return
        own = replace(settings, tolerance=min(settings.block_tolerance, allowed / count))
        blocks, rows = Blocks(even_bounds(size, count)), _rows_of(pair.rows, size, waiting)
        limits, biases, work, sums = _sizes(rows, blocks, own)
        work = work.reshape(-1, count).mean(axis=1)
        fit = work <= (budget if narrow else 1)
        fit &= ~too_slow_as_one_block(rows, work, goal_of(own, bounded=False), budget)
        if len(messages := waiting[fit]):
            # These are a copy, unless all messages fit: then nothing else reads the pair's rows.
            rows, kept = _rows_of(rows, size, np.flatnonzero(fit)), fit.repeat(count)
            rows.records["position"] %= size
            keys = np.array([source.key for source in sources])[messages].repeat(count)
            races = Races(
                RULES[method],
                sources[0].step,
                rows,
                _bounds_of(len(messages), blocks),
                keys,
                limits[kept],
                sums[kept, PEAK],
                sums[kept, KL],
            )
            yield Alike(method, messages, blocks, races, biases[kept].reshape(-1, count))
        # With more KL, dither or uneven blocks may be smaller.
        waiting = waiting[~fit & (sums[:, KL].reshape(-1, count).sum(axis=1) <= most_kl / 2)]
