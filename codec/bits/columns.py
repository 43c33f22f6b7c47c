"""Columns: runs of non-negative integers, each under the cheapest of three fitted models."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from codec.bits.models import TOTAL, Model, normal_cuts
from codec.bits.payload import Reader, Writer
from codec.errors import ArgumentError, DecodeError
from codec.shared.elementary import LN2, exp
from codec.shared.jit import Ints, jit

MAX_VALUE = 2**40
_ORDER = 1  # Of the Exp-Golomb codes for values.
_MAX_SPAN = 255
_MAX_DISTINCT = 4096
_MAX_ROOT = 2**16
_FEWEST_FOR_A_TABLE = 6


def _golomb_bits(value: int, order: int = 0) -> int:
    return 2 * (value + (1 << order)).bit_length() - 1 - order


@dataclass(frozen=True)
class _Packed:
    """The same number of bits for each value; none for a constant column."""

    CODE = 0
    low: int
    width: int

    def bits(self, counts: Ints) -> float:
        header = _golomb_bits(self.low, _ORDER) + _golomb_bits(self.width)
        return header + self.width * int(counts.sum())

    def write(self, writer: Writer, values: Ints) -> None:
        writer.raw.write_golomb(self.low, _ORDER)
        writer.raw.write_golomb(self.width)
        writer.raw.write_array(values - self.low, np.full(len(values), self.width))

    @staticmethod
    def read(reader: Reader, count: int) -> Ints:
        low = reader.read_bounded(MAX_VALUE, "a column's first value", _ORDER)
        width = reader.read_bounded(41, "a column's width")
        if count * width > reader.raw.remaining:
            raise DecodeError("the data ends too early")
        return low + reader.raw.read_array(np.full(count, width))


@lru_cache(maxsize=4096)
def _bell_model(span: int, centre: int, sharpness: int) -> Model:
    step = exp(sharpness * LN2 / 3) / span
    return Model.from_cuts(normal_cuts(span, (centre - 4) * span / 27, step))


@jit
def _bell_bits(counts: Ints, centre: int, sharpness: int) -> float:
    """The cost under `_bell_model`, which is too slow to build for every one that is tried."""
    span, below, bits = len(counts) - 1, 0.0, 0.0
    step = 2 ** (sharpness / 3) / span / math.sqrt(2)
    for i, count in enumerate(counts):
        cut = 0.5 * math.erfc(((centre - 4) * span / 27 - i - 0.5) * step) if i < span else 1.0
        if count:
            bits -= count * math.log2((cut - below) * (1 - len(counts) / TOTAL) + 1 / TOTAL)
        below = cut
    return bits


@jit
def _best_bell(counts: Ints) -> tuple[int, int]:
    """Centre and sharpness, from near the moments. Folding hides tails, so wider is tried too."""
    span, total, first, second = len(counts) - 1, 0.0, 0.0, 0.0
    for i, count in enumerate(counts):
        total, first, second = total + count, first + count * i, second + count * i * i
    variance = max(second / total - (first / total) ** 2, 1e-12)
    near_centre = round(first / total * 27 / span) + 4
    near_sharpness = min(round(1.5 * math.log2(span**2 / variance)), 15)
    best, least = (0, 0), math.inf
    for centre in range(max(near_centre - 4, 0), min(near_centre + 2, 32)):
        for sharpness in range(max(near_sharpness - 2, 0), min(near_sharpness + 2, 16)):
            bits = _bell_bits(counts, centre, sharpness)
            if bits < least:
                best, least = (centre, sharpness), bits
    return best


@dataclass(frozen=True)
class _Bell:
    """A discretised normal over the top bits, with its tails folded onto the two ends."""

    CODE = 1
    low: int
    shift: int
    span: int
    centre: int
    sharpness: int

    def bits(self, counts: Ints) -> float:
        header = _golomb_bits(self.low, _ORDER) + _golomb_bits(self.shift)
        header += _golomb_bits(self.span - 1, 3) + 9
        symbols = _bell_bits(counts, self.centre, self.sharpness)
        return header + symbols + self.shift * int(counts.sum())

    def write(self, writer: Writer, values: Ints) -> None:
        writer.raw.write_golomb(self.low, _ORDER)
        writer.raw.write_golomb(self.shift)
        writer.raw.write_golomb(self.span - 1, 3)
        writer.raw.write(self.centre, 5)
        writer.raw.write(self.sharpness, 4)
        tops, rests = np.divmod(values - self.low, 1 << self.shift)
        writer.write_symbols(tops, _bell_model(self.span, self.centre, self.sharpness))
        writer.raw.write_array(rests, np.full(len(values), self.shift))

    @staticmethod
    def read(reader: Reader, count: int) -> Ints:
        low = reader.read_bounded(MAX_VALUE, "a column's first value", _ORDER)
        shift = reader.read_bounded(40, "a column's shift")
        span = reader.read_bounded(_MAX_SPAN - 1, "a column's span", 3) + 1
        model = _bell_model(span, reader.raw.read(5), reader.raw.read(4))
        tops = reader.read_symbols(count, model)
        return low + (tops << shift) + reader.raw.read_array(np.full(count, shift))


@dataclass(frozen=True)
class _Histogram:
    """Each distinct value with the square root of its count: all the precision that it earns."""

    CODE = 2
    distinct: Ints
    roots: Ints

    def _header(self) -> Iterator[tuple[int, int]]:
        yield len(self.distinct) - 2, 1
        neighbours = pairwise([-1, *self.distinct.tolist()])
        for (previous, value), root in zip(neighbours, self.roots.tolist(), strict=True):
            yield value - previous - 1, 0
            yield root - 1, 1

    def bits(self, counts: Ints) -> float:
        header = sum(_golomb_bits(*entry) for entry in self._header())
        return float(header - counts @ np.log2(self.roots**2 / (self.roots @ self.roots)))

    def write(self, writer: Writer, values: Ints) -> None:
        for entry in self._header():
            writer.raw.write_golomb(*entry)
        symbols = np.searchsorted(self.distinct, values)
        writer.write_symbols(symbols, Model.from_weights(self.roots**2))

    @staticmethod
    def read(reader: Reader, count: int) -> Ints:
        size = reader.read_bounded(_MAX_DISTINCT - 2, "a histogram's size", 1) + 2
        gaps, roots = np.empty((2, size), np.int64)
        for i in range(size):
            gaps[i] = reader.read_bounded(MAX_VALUE, "a histogram's gap") + 1
            roots[i] = reader.read_bounded(_MAX_ROOT - 1, "a histogram's weight", 1) + 1
        return (np.cumsum(gaps) - 1)[reader.read_symbols(count, Model.from_weights(roots**2))]


_Coding = _Packed | _Bell | _Histogram
_READERS = (_Packed.read, _Bell.read, _Histogram.read)


def _cheapest(values: Ints) -> tuple[float, _Coding]:
    low, high = int(values.min()), int(values.max())
    packed = _Packed(low, (high - low).bit_length())
    options: list[tuple[_Coding, Ints]] = [(packed, np.array([len(values)]))]
    if high > low and len(values) >= _FEWEST_FOR_A_TABLE:
        shift = ((high - low) // (_MAX_SPAN + 1)).bit_length()
        tops = np.bincount((values - low) >> shift)
        options.append((_Bell(low, shift, len(tops) - 1, *_best_bell(tops)), tops))
        distinct, counts = np.unique(values, return_counts=True)
        if len(distinct) <= min(_MAX_DISTINCT, len(values) // 3):
            options.append((_Histogram(distinct, np.rint(counts**0.5).astype(np.int64)), counts))
    priced = [
        (_golomb_bits(coding.CODE) + coding.bits(counts), coding) for coding, counts in options
    ]
    return min(priced, key=lambda option: option[0])


def column_bits(values: Ints) -> float:
    """What `write_column` would spend."""
    if len(values) <= 1:
        return sum(_golomb_bits(int(value), _ORDER) for value in values)
    return _cheapest(values)[0]


def write_column(writer: Writer, values: Ints) -> None:
    """Write integers from 0 to 2^40. The reader must know how many there are."""
    if len(values) and not 0 <= values.min() <= values.max() <= MAX_VALUE:
        raise ArgumentError("a column holds integers from 0 to 2^40")
    if len(values) == 1:
        writer.raw.write_golomb(int(values[0]), _ORDER)
    elif len(values):
        coding = _cheapest(values)[1]
        writer.raw.write_golomb(coding.CODE)
        coding.write(writer, values)


def read_column(reader: Reader, count: int, limit: int, what: str) -> Ints:
    """Read `count` integers, refusing any above `limit`; `what` names one in errors."""
    if count <= 1:
        return np.array([reader.read_bounded(limit, what, _ORDER) for _ in range(count)], np.int64)
    code = reader.raw.read_golomb()
    if code >= len(_READERS):
        raise DecodeError(f"entropy model {code} is reserved: damaged data, or a later format")
    values = _READERS[code](reader, count)
    if values.max() > limit:
        raise DecodeError(f"{what} is {values.max()}, above the limit of {limit}")
    return values
