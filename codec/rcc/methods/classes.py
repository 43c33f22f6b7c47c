"""The exact way out for a discrete q: draw a class and send its number."""

from dataclasses import dataclass

from codec.format.columns import column_bits, read_column, write_column
from codec.format.payload import Reader, Writer
from codec.rcc.planning.plans import Context, ExactPlan, Job, Outline, Plan, Workers
from codec.shared.philox import TARGET_NOISE, Source, uniform_pairs
from codec.util.types import Floats, Ints

_CLASS = "a class"


@dataclass(frozen=True)
class ClassPart:
    method = "class"
    outline = Outline()
    positions: Ints
    classes: Ints

    def write(self, writer: Writer) -> None:
        write_column(writer, self.classes, _CLASS)

    @classmethod
    def read(cls, reader: Reader, context: Context, positions: Ints) -> "ClassPart":
        classes = read_column(reader, len(positions), context.p.classes - 1, _CLASS)
        reader.charge("classes")
        return cls(positions, classes)

    def values(self, context: Context) -> Floats:
        return self.classes.astype(float)


class ClassPlan(ExactPlan):
    def __init__(self, job: Job, positions: Ints) -> None:
        self.positions, self._pair, self._source = positions, job.pair, job.source
        self.bits = column_bits(self._draw(job.trial_source(0)))

    def _draw(self, source: Source) -> Ints:
        u = uniform_pairs(*source, TARGET_NOISE, self.positions, 0)[0]
        return self._pair.q.quantiles(u, 1 - u, self._pair.shape, self.positions).astype(int)

    def finish(self, winners: Ints, workers: Workers) -> ClassPart:
        return ClassPart(self.positions, self._draw(self._source))


def plan(job: Job, positions: Ints) -> list[Plan]:
    return [ClassPlan(job, positions)]
