"""Which cell of a lattice holds a point: the symbols of dithering and of dyadic slices.

Cell k of a coordinate is centred on (k + offset) * step. Points are taken to follow a normal law
that the message names, through integer tables chosen by the step and the offset.
csrc/entropy/cells.cpp turns cells into symbols and raw bits, and this file range-codes the symbols.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from codec import _native
from codec.errors import DecodeError
from codec.format.models import Model
from codec.format.payload import Reader, Writer, golomb_bits, signed_bits
from codec.shared.elementary import LN2
from codec.util.types import Floats, Ints

TYPICAL_STEP = 2.88  # In the error's scales: the geometric mean of 2 sqrt(chi2_3).
_MAX_SPREAD, _MAX_CENTRE = 1024, 2**50
_CODE, _SPREAD, _CENTRE = "a lattice's model", "a lattice's spread", "a lattice's centre"


@dataclass(frozen=True)
class Bulk:
    """A normal law of scale 2^(spread / 4), centred `centre` half-scales from zero.

    A `faint` one spends nothing on a cell so wide that the law lies well inside it, and lists the
    few points that stray from such cells.
    """

    spread: int
    centre: int
    faint: bool = False

    @property
    def scale(self) -> float:
        return _native.exp(self.spread * LN2 / 4)

    @property
    def law(self) -> tuple[float, float, bool]:
        """The mean, the scale and `faint`, as the C++ takes them."""
        return self.centre * 0.5 * self.scale, self.scale, self.faint

    def bits(self) -> int:
        return golomb_bits(self.faint) + signed_bits(self.spread) + signed_bits(self.centre)

    def write(self, writer: Writer) -> None:
        writer.write_number(int(self.faint), _CODE)
        writer.write_signed(self.spread, _SPREAD)
        writer.write_signed(self.centre, _CENTRE)

    @classmethod
    def read(cls, reader: Reader) -> "Bulk":
        if (code := reader.read_number(_CODE)) > 1:
            raise DecodeError(f"lattice model {code} is reserved: damaged data, or a later format")
        bulk = cls(reader.read_signed(_SPREAD), reader.read_signed(_CENTRE), faint=code == 1)
        if abs(bulk.spread) > _MAX_SPREAD or abs(bulk.centre) > _MAX_CENTRE:
            raise DecodeError("a lattice's model is out of range")
        return bulk


def fit_bulk(means: Floats, noise: Floats, steps: Floats) -> tuple[Bulk, float]:
    """The best law for points with these means and own scales, and the bits to expect under it.

    `steps` are typical ones. They and `noise` may have one entry for all the points.
    """
    spread, centre, faint, bits = _native.fit_bulk(means, noise, steps)
    return Bulk(spread, centre, faint), bits


@cache
def _model(context: int) -> Model:
    return Model.from_cuts(_native.context_cuts(context))


def _by_context(counts: Ints) -> Iterator[tuple[slice, Model]]:
    """Each context's own stretch of the symbols, with its model."""
    start, contexts = 0, np.flatnonzero(counts)
    for context, count in zip(contexts.tolist(), counts[contexts].tolist(), strict=True):
        yield slice(start, start + count), _model(context)
        start += count


def write_cells(writer: Writer, cells: Ints, steps: Floats, offsets: Floats, bulk: Bulk) -> None:
    bulk.write(writer)
    counts, symbols = _native.split_cells(steps, offsets, bulk.law, cells, writer.raw)
    for stretch, model in _by_context(counts):
        writer.write_symbols(symbols[stretch], model)


def read_cells(reader: Reader, steps: Floats, offsets: Floats) -> tuple[Bulk, Ints]:
    bulk = Bulk.read(reader)
    counts = _native.count_symbols(steps, offsets, bulk.law)
    symbols = np.empty(counts.sum(), np.int64)
    for stretch, model in _by_context(counts):
        symbols[stretch] = reader.read_symbols(stretch.stop - stretch.start, model)
    return bulk, _native.join_cells(steps, offsets, bulk.law, counts, symbols, reader.raw)
