"""The polar method as a part of a message: its coordinates are shuffled, and cut into chunks.

codec/rcc/polar codes a chunk, and docs/methods.md has the proof.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from codec._polar import LARGEST_CHUNK
from codec.distributions.law import Law
from codec.distributions.pair import has_rows
from codec.errors import DecodeError
from codec.format.payload import Reader, Writer
from codec.rcc.planning.blocks import even_bounds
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
from codec.rcc.planning.reach import Reach, fit_of, reach_of
from codec.rcc.polar import sizes
from codec.rcc.polar.chunks import Chunk, ChunkEncoder, Code, decode_chunk
from codec.rcc.polar.codes import read_code, write_code
from codec.rcc.settings import Progress, Settings
from codec.rcc.tasks import run_tasks
from codec.shared.elementary import LN2
from codec.shared.philox import Source, shuffle
from codec.shared.quantiles import NORMAL
from codec.util.types import Floats, Ints

_CHUNKS = "the number of polar chunks"
_SMALLEST_OF_SEVERAL = 2**8  # Coordinates. The format's limit, which bounds a decoder's calls.
LARGEST_USUAL_CHUNK = 2**20  # Coordinates. The encoder takes about 100 bytes for each.
_CHUNK_BITS_AT_NO_EFFORT = 2**13

# With more classes, an ulp of p moves a border too often, and `rank` is nearly as small.
MOST_CLASSES = 2**10
_MOST_TRIALS = 64


def chunk_bits(effort: int) -> int:
    """A chunk has from this much KL to twice as much, if the sample has. Larger ones lose less."""
    return _CHUNK_BITS_AT_NO_EFFORT << effort


def _fewest_chunks(size: int) -> int:
    return -(-size // LARGEST_CHUNK)


def _members(source: Source, size: int, chunks: int) -> list[Ints]:
    """The coordinates of each chunk, as indices into the part."""
    order = shuffle(*source, size)
    return [order[start:stop] for start, stop in pairwise(even_bounds(size, chunks).tolist())]


@dataclass(frozen=True)
class PolarPart:
    method = "polar"
    positions: Ints
    codes: list[Code]
    sample: Floats | None = None  # The encoder has it already, from the decoder's own code.

    @property
    def outline(self) -> Outline:
        return Outline(chunks=len(self.codes))

    def write(self, writer: Writer) -> None:
        size, chunks = len(self.positions), len(self.codes)
        writer.write_number(chunks - _fewest_chunks(size), _CHUNKS)
        for code, own in zip(self.codes, np.diff(even_bounds(size, chunks)).tolist(), strict=True):
            write_code(writer, code, own)

    @classmethod
    def read(cls, reader: Reader, context: Context, positions: Ints) -> "PolarPart":
        size = len(positions)
        chunks = _fewest_chunks(size) + reader.read_number(_CHUNKS)
        if chunks > max(size // _SMALLEST_OF_SEVERAL, 1):
            raise DecodeError(f"{chunks} chunks are too many for {size} coordinates")
        lengths = np.diff(even_bounds(size, chunks)).tolist()
        return cls(positions, [read_code(reader, own) for own in lengths])

    def values(self, context: Context) -> Floats:
        if self.sample is not None:
            return self.sample
        sample = np.empty(len(self.positions))

        def decode(item: tuple[Ints, Code], _: Progress) -> None:
            members, code = item
            chunk = Chunk(context.source, self.positions[members])
            sample[members] = decode_chunk(chunk, context.p, context.shape, code)

        members = _members(context.source, len(sample), len(self.codes))
        run_tasks(decode, list(zip(members, self.codes, strict=True)), *context.workers)
        return sample


def _chunk_count(size: int, kl_bits: float, effort: int) -> int:
    most = max(size // _SMALLEST_OF_SEVERAL, 1)
    return min(max(int(kl_bits / chunk_bits(effort)), -(-size // LARGEST_USUAL_CHUNK)), most)


class PolarPlan(ExactPlan):
    def __init__(self, job: Job, reach: Reach) -> None:
        self.positions, self._job, self._kl_bits = reach.positions, job, reach.kl_bits
        self._chunks = _chunk_count(len(reach.positions), reach.kl_bits, job.settings.effort)
        fit = fit_of(job.pair)
        excess = sizes.excess_bits(reach.depth_counts / self._chunks, sizes.sureness(fit), fit)
        self.bits = reach.kl_bits + self._chunks * float(excess)

    def is_trusted(self) -> bool:
        """The closed form knows nothing of q's tails, so trials decide wherever those may count."""
        pair, fit = self._job.pair, sizes.TRIALS
        if self._kl_bits <= fit.trusted_share * self.bits or not pair.gaussian:
            return False
        far_share = np.mean(np.abs(pair.mean) > fit.far_mean)
        return bool(pair.scale.max() <= fit.wide_scale and far_share < fit.rare_share)

    def expected_bits(self) -> float:
        if self.is_trusted():
            return self.bits
        trials = [self._trial(0)]
        while len(trials) < _MOST_TRIALS and not _is_precise(trials):
            trials.append(self._trial(len(trials)))
        return float(np.mean(trials))

    def _trial(self, number: int) -> float:
        """One chunk's size for them all."""
        source = self._job.trial_source(number)
        members = _members(source, len(self.positions), self._chunks)[0]
        writer = Writer(lean=True)
        write_code(writer, self._encode(source, members, lambda _: None)[0], len(members))
        share = self._job.pair.divergences[self.positions[members]].sum() / LN2
        return float(1 + self._kl_bits + self._chunks * (writer.raw.size - share))

    def _encode(self, source: Source, members: Ints, report: Progress) -> tuple[Code, Floats]:
        return ChunkEncoder(Chunk(source, self.positions[members]), self._job.pair).encode(report)

    def finish(self, winners: Ints, workers: Workers) -> PolarPart:
        source, sample = self._job.source, np.empty(len(self.positions))

        def encode(members: Ints, report: Progress) -> Code:
            code, sample[members] = self._encode(source, members, report)
            return code

        codes = run_tasks(encode, _members(source, len(sample), self._chunks), *workers)
        return PolarPart(self.positions, codes, sample)


def _is_precise(trials: list[float]) -> bool:
    """Whether their mean is. A few trials may not show a heavy tail, so a model sets a floor."""
    mean = float(np.mean(trials))
    variance = max(float(np.var(trials)), sizes.TRIALS.variance_per_bit * mean)
    return variance / len(trials) <= allowed_error(mean) ** 2


def plan(job: Job, positions: Ints) -> list[Plan]:
    reach = reach_of(job.pair, positions)
    return [PolarPlan(job, reach)] if len(reach.positions) else []


def may_be_polar(q: Law, p: Law, settings: Settings) -> bool:
    """Normals of one scale stay with the trellis, which is tighter and faster unless proved."""
    if settings.method != "auto":
        return settings.method == "polar"
    if q.family == p.family == NORMAL and has_rows(q, p) and settings.tolerance != 0:
        return bool(q.scale.min() < q.scale.max() or p.scale.min() < p.scale.max())
    return p.classes <= MOST_CLASSES and not (p.discrete and settings.drift)


def offers(
    job: Job, positions: Ints, could_win: CouldWin, of_all: list[Plan] | None = None
) -> Iterator[list[Plan]]:
    """`of_all` are the plans for all of the job's positions, if they have been made."""
    if of_all and len(positions) == job.pair.size:
        yield of_all
    elif may_be_polar(job.pair.q, job.pair.p, job.settings) and (plans := plan(job, positions)):
        yield plans
