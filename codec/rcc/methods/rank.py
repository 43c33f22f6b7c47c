"""Classes by rank: an exact sample of a discrete q, in time linear in the classes.

Both ends give each class a shared Gumbel. The class with the largest log q + Gumbel is a sample of
q, and what travels is its rank in the order of log p + Gumbel, which is mostly 0.

If a drift of p could carry another class past it, the encoder also sends a *tag*: enough of the
lowest bits of its number to tell the two apart. The rank then counts only classes with that tag.
csrc/entropy/ranks.cpp does the work.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codec import _native
from codec.distributions.law import Law
from codec.errors import DecodeError
from codec.format.columns import column_bits, read_column, write_column
from codec.format.payload import Reader, Writer
from codec.rcc.methods.index import effort_factor, floor_log2
from codec.rcc.planning import fits
from codec.rcc.planning.plans import (
    Context,
    CouldWin,
    ExactPlan,
    Job,
    Outline,
    Plan,
    Workers,
    allowed_error,
)
from codec.rcc.tasks import run_tasks
from codec.shared.philox import Source
from codec.util.types import Floats, Ints, Mask, Shape

_WIDTH = "the width of a rank"
_MOST_WIDTH = 32
_WIDTHS_PER_TIER = 3  # Wide ranks have close neighbours, so tags are coded apart for each tier.

# Counted in classes times coordinates. The last is about ten seconds.
_WORK_PER_CALL, _WORK_OF_A_TRIAL, _MOST_WORK_UNDER_AUTO = 2**20, 2**20, 2**32
_FEWEST_IN_A_TRIAL = 64  # Coordinates.
_LONG_CODE_BITS = 2  # What naming this method costs a message, over most others.
_COARSEST_ROUNDING = 0.25  # That of an 8-bit float.


def _tiers(widths: Ints) -> Iterator[tuple[Mask, str]]:
    """The members of each tier, with the name of their tags' lengths. A width of 0 has no tag."""
    tiers = -(-widths // _WIDTHS_PER_TIER)
    for tier in range(1, int(tiers.max()) + 1):
        yield tiers == tier, f"the length of a tag in tier {tier}"


def _leading_ones(widths: Ints, tag_bits: Ints) -> Ints:
    """The highest bit of each rank, which its width implies; 0 for a rank of 0."""
    return 1 << widths - tag_bits >> 1


def _raw_widths(widths: Ints, tag_bits: Ints) -> Ints:
    return widths - (widths > tag_bits)


def _in_calls(call: Callable[[slice], Ints], size: int, classes: int, workers: Workers) -> Ints:
    step = max(_WORK_PER_CALL // classes, 1)
    stretches = [slice(start, start + step) for start in range(0, size, step)]
    return np.concatenate(run_tasks(lambda own, _: call(own), stretches, *workers))


def _weights_at(law: Law, shape: Shape, positions: Ints) -> tuple[Floats, Ints]:
    """A table of weights, and its row for each position."""
    table = np.ascontiguousarray(law.weights).reshape(-1, law.classes)
    return table, law.weight_rows(shape, positions)


@dataclass(frozen=True)
class RankPart:
    """A width is the bits of a tag and of a rank together."""

    method = "rank"
    outline = Outline()
    positions: Ints
    ranks: Ints  # [positions, 3]: a rank, the bits in its tag, and the tag.
    sample: Ints | None = None  # The encoder has it already.

    @property
    def _widths(self) -> Ints:
        return np.asarray(floor_log2(self.ranks[:, 0]) + 1 + self.ranks[:, 1])

    def bits(self) -> float:
        widths, tag_bits = self._widths, self.ranks[:, 1]
        lengths = sum(column_bits(tag_bits[members]) for members, _ in _tiers(widths))
        return column_bits(widths) + lengths + int(_raw_widths(widths, tag_bits).sum())

    def write(self, writer: Writer) -> None:
        widths, (ranks, tag_bits, tags) = self._widths, self.ranks.T
        write_column(writer, widths, _WIDTH)
        for members, what in _tiers(widths):
            write_column(writer, tag_bits[members], what)
        rests = ranks - _leading_ones(widths, tag_bits)
        writer.raw.write_array(rests << tag_bits | tags, _raw_widths(widths, tag_bits))

    @classmethod
    def read(cls, reader: Reader, context: Context, positions: Ints) -> "RankPart":
        widths = read_column(reader, len(positions), _MOST_WIDTH, _WIDTH)
        tag_bits = np.zeros_like(widths)
        for members, what in _tiers(widths):
            tag_bits[members] = read_column(reader, int(members.sum()), _MOST_WIDTH, what)
        if (tag_bits > widths).any():
            raise DecodeError("a tag is longer than its width")
        rests, tags = divmod(reader.raw.read_array(_raw_widths(widths, tag_bits)), 1 << tag_bits)
        reader.charge("ranks")
        ranks = rests + _leading_ones(widths, tag_bits)
        if (ranks << tag_bits | tags).max() >= context.p.classes:
            raise DecodeError(f"a rank is too high for p's {context.p.classes} classes")
        return cls(positions, np.stack([ranks, tag_bits, tags], axis=1))

    def values(self, context: Context) -> Floats:
        if self.sample is not None:
            return self.sample.astype(float)
        positions, source = self.positions, context.source
        table, rows = _weights_at(context.p, context.shape, positions)

        def decode(own: slice) -> Ints:
            return _native.ranked_classes(
                *source, positions[own], table, rows[own], self.ranks[own]
            )

        return _in_calls(decode, len(positions), context.p.classes, context.workers).astype(float)


class RankPlan(ExactPlan):
    def __init__(self, job: Job, positions: Ints) -> None:
        self.positions, self._job = positions, job

    @cached_property
    def bits(self) -> float:  # type: ignore[override]
        """Only `auto` waits for this."""
        return self._trial(0)

    def expected_bits(self) -> float:
        """The mean of as many trials as its precision needs: one, unless the size is middling."""
        size, fit = len(self.positions), fits.RANK
        variance = min(fit.variance_per_coordinate * size, fit.variance_per_bit * self.bits)
        trials = max(math.ceil(variance * size / self._tried / allowed_error(self.bits) ** 2), 1)
        return (self.bits + sum(map(self._trial, range(1, trials)))) / trials

    @property
    def _tried(self) -> int:
        count = max(_WORK_OF_A_TRIAL // self._job.pair.p.classes, _FEWEST_IN_A_TRIAL)
        return min(count, len(self.positions))

    def _trial(self, number: int) -> float:
        job, size, count = self._job, len(self.positions), self._tried
        source = job.trial_source(number)
        # A random choice, since an even stride could meet one channel alone.
        tried = np.sort(_native.shuffle(*source, size)[:count]) if count < size else slice(None)
        bits = self._draw(self.positions[tried], source, Workers()).bits() * size / count
        return bits + job.settings.header_price(_LONG_CODE_BITS)

    def finish(self, winners: Ints, workers: Workers) -> RankPart:
        return self._draw(self.positions, self._job.source, workers)

    def _draw(self, positions: Ints, source: Source, workers: Workers) -> RankPart:
        pair, drift = self._job.pair, self._job.settings.drift
        q_table, q_rows = _weights_at(pair.q, pair.shape, positions)
        p_table, p_rows = _weights_at(pair.p, pair.shape, positions)
        # torch normalises logits in their own dtype, which can round the two ends further apart.
        rounding = min(pair.p.rounding, _COARSEST_ROUNDING) if drift else 0.0

        def encode(own: slice) -> Ints:
            weights = q_table, q_rows[own], p_table, p_rows[own]
            classes, ranks = _native.rank_classes(
                *source, positions[own], *weights, drift, rounding
            )
            return np.column_stack([ranks, classes])

        found = _in_calls(encode, len(positions), pair.p.classes, workers)
        return RankPart(positions, found[:, :3], found[:, 3])


def plan(job: Job, positions: Ints) -> list[Plan]:
    return [RankPlan(job, positions)]


def offers(job: Job, positions: Ints, could_win: CouldWin) -> Iterator[list[Plan]]:
    """Unless it would be slow: a p that many coordinates share takes `class` no time at all."""
    work = job.whole_size * job.pair.p.classes
    if work <= _MOST_WORK_UNDER_AUTO * effort_factor(job.settings.effort):
        yield plan(job, positions)
