"""Which cell of a lattice holds a point: the symbols of dithering and of dyadic slices.

Cell k of a coordinate is centred on (k + offset) * step. Points are taken to follow a normal law
that the message names, through integer tables chosen by the step and the offset.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from codec.bits.models import TOTAL, Model, normal_cuts
from codec.bits.payload import Reader, Writer
from codec.errors import DecodeError
from codec.shared.elementary import LN2, exp, split_float
from codec.shared.jit import Floats, Ints, jit

MAX_CELL = 2**61  # In size, for a cell and for the centre's own.

_NORMAL_TABLES = 0  # The code of this entropy model; others are reserved.
_MAX_SPREAD = 1024
_MAX_SHIFT = 56
_FINEST, _COARSEST = -16, 20  # Quarter octaves of step / spread that have tables of their own.
_BINS = 8
_CONTEXTS = (_COARSEST - _FINEST + 1) * _BINS
_ESCAPE_BITS = 32.0  # The escape symbol and the start of its code.


@dataclass(frozen=True)
class Bulk:
    """A normal law of scale 2^(spread / 4), centred `centre` half-scales from zero."""

    spread: int
    centre: int

    @property
    def scale(self) -> float:
        return exp(self.spread * LN2 / 4)

    @property
    def mean(self) -> float:
        return self.centre * 0.5 * self.scale

    def bits(self, means: Floats, noise: Floats, steps: Floats) -> float:
        """About the cost of points with these means and own scales, at these typical steps."""
        variances = self.scale**2 + steps**2 / 12
        distances = ((means - self.mean) ** 2 + noise**2) / variances
        escapes = _ESCAPE_BITS + np.log2(1 + distances)
        surprises = np.where(
            distances < 36, (distances - self.scale**2 / variances) / LN2 / 2, escapes
        )
        # A normal has a quarter of a bit more entropy than a uniform of its variance.
        entropies = np.log2(12 * variances / steps**2) / 2 + np.minimum(
            2.5 * self.scale / steps, 0.254
        )
        return float(np.mean(surprises + entropies))

    def write(self, writer: Writer) -> None:
        writer.raw.write_golomb(_NORMAL_TABLES)
        writer.write_signed(self.spread)
        writer.write_signed(self.centre)

    @classmethod
    def read(cls, reader: Reader) -> "Bulk":
        if (code := reader.raw.read_golomb()) != _NORMAL_TABLES:
            raise DecodeError(f"lattice model {code} is reserved: damaged data, or a later format")
        bulk = cls(reader.read_signed(), reader.read_signed())
        if abs(bulk.spread) > _MAX_SPREAD or abs(bulk.centre) > 2**50:
            raise DecodeError("a lattice's model is out of range")
        return bulk


def fit_bulk(means: Floats, noise: Floats, steps: Floats) -> tuple[Bulk, float]:
    """The best of a few laws for the points, and its total cost in bits."""
    count = len(means)
    if count > 4096:
        # The golden ratio's multiples follow no axis of the data.
        picks = (np.arange(4096) * 0.6180339887498949 % 1 * count).astype(np.int64)
        means, noise, steps = means[picks], noise[picks], steps[picks]
    options = {Bulk(0, 0)}
    for middle in {0.0, float(np.median(means))}:
        squares = (means - middle) ** 2 + noise**2
        for variance in (squares.mean(), 2.2 * np.median(squares)):
            spread = round(2 * math.log2(max(variance, steps.min() ** 2 / 1024, middle**2 / 2**90)))
            options.add(Bulk(spread, round(2 * middle / Bulk(spread, 0).scale)))

    def price(bulk: Bulk) -> float:
        header = 3 + 2 * (bulk.spread.bit_length() + bulk.centre.bit_length())
        return header + count * bulk.bits(means, noise, steps)

    return min(((bulk, price(bulk)) for bulk in options), key=lambda o: (o[1], repr(o[0])))


@jit
def _fill_arrangement(steps: Floats, offsets: Floats, mean: float, scale: float, out: Ints) -> Ints:
    contexts, shifts, origins, counts = out[0], out[1], out[2], np.zeros(_CONTEXTS, np.int64)
    for i in range(len(steps)):
        centre = mean / steps[i] - offsets[i]
        near, whole = abs(centre) < MAX_CELL, np.floor(centre)
        origins[i] = whole if near else 0.0
        part = int(min((centre - whole) * _BINS, _BINS - 1.0) if near else _BINS / 2)
        mantissa, exponent = split_float(steps[i] / scale)
        level, shift = 4 * exponent, 0
        for quarter in (1.189207115002721, 1.4142135623730951, 1.681792830507429):
            level += mantissa >= quarter
        if level < _FINEST:
            shift = min((_FINEST - level + 3) >> 2, _MAX_SHIFT)
            level, part = max(level + 4 * shift, _FINEST), 0
        contexts[i], shifts[i] = (min(level, _COARSEST) - _FINEST) * _BINS + part, shift
    for i in range(len(steps)):  # Apart, so that the loop above is vectorised.
        counts[contexts[i]] += 1
    places, vacant = contexts, np.cumsum(counts) - counts
    for i in range(len(steps)):
        context = contexts[i]
        places[i], vacant[context] = vacant[context], vacant[context] + 1
    return counts


def _arrange(steps: Floats, offsets: Floats, bulk: Bulk) -> tuple[Ints, Ints, Ints, Ints]:
    """How many symbols each table codes, and three arrays with an entry for each coordinate.

    They hold its symbol's place, in order of table and then of coordinate, how many low bits go
    raw, and the cell counted from.
    """
    out = np.empty((3, len(steps)), np.int64)  # NumPy asks for huge pages, and numba does not.
    counts = _fill_arrangement(steps, offsets, bulk.mean, bulk.scale, out)
    return counts, out[0], out[1], out[2]


@cache
def _table(context: int) -> tuple[int, Model]:
    """A radius, and the model of the cells from -radius to radius followed by the escape."""
    level, part = divmod(context, _BINS)
    step = exp((level + _FINEST + 0.5) * LN2 / 4)
    radius = math.floor(6 / step) + 2
    cuts = normal_cuts(2 * radius, radius + (part + 0.5) / _BINS, step)
    return radius, Model.from_cuts(np.append(cuts, 1.0) * (1 - 256 / TOTAL))


def _by_context(counts: Ints, arranged: Ints) -> Iterator[tuple[Ints, int, Model]]:
    """Each table's own stretch of `arranged`, as a view, with the table."""
    start = 0
    for context in np.flatnonzero(counts).tolist():
        yield arranged[start : start + counts[context]], *_table(context)
        start += counts[context]


def write_cells(writer: Writer, cells: Ints, steps: Floats, offsets: Floats, bulk: Bulk) -> None:
    bulk.write(writer)
    counts, places, shifts, origins = _arrange(steps, offsets, bulk)
    # In place, since fresh memory for a large message costs more than the arithmetic.
    distances, arranged = np.subtract(cells, origins, out=origins), np.empty_like(places)
    shifted = np.flatnonzero(shifts)
    low_bits = distances[shifted] % np.left_shift(1, shifts[shifted])
    distances >>= shifts
    arranged[places] = distances
    for tops, radius, model in _by_context(counts, arranged):
        escaped = np.abs(tops) > radius
        for top in tops[escaped].tolist():
            writer.raw.write(top < 0, 1)
            writer.raw.write_golomb(abs(top) - radius - 1, 2)
        tops[escaped] = radius + 1
        writer.write_symbols(tops + radius, model)
    writer.raw.write_array(low_bits, shifts[shifted])


def read_cells(reader: Reader, steps: Floats, offsets: Floats) -> tuple[Bulk, Ints]:
    bulk = Bulk.read(reader)
    counts, places, shifts, origins = _arrange(steps, offsets, bulk)
    arranged = np.empty_like(places)
    for values, radius, model in _by_context(counts, arranged):
        values[:] = reader.read_symbols(len(values), model) - radius
        for escaped in np.flatnonzero(values > radius):
            sign = -1 if reader.raw.read(1) else 1
            values[escaped] = sign * (radius + 1 + reader.read_bounded(2 * MAX_CELL, "a cell", 2))
    tops = arranged[places]
    if (np.abs(tops) > 2 * MAX_CELL >> shifts).any():
        raise DecodeError("a cell is out of range")
    return bulk, origins + (tops << shifts) + reader.raw.read_array(shifts)
