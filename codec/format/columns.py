"""Columns: runs of non-negative integers, each under the cheapest of three fitted models.

csrc/entropy/columns.cpp fits and prices the models; this file writes and reads them.
"""

from functools import lru_cache

import numpy as np

from codec._native import exp, fit_column, normal_cuts
from codec.errors import ArgumentError, DecodeError
from codec.format.models import Model
from codec.format.payload import Reader, Writer, golomb_bits
from codec.shared.elementary import LN2
from codec.util.types import Ints

MAX_VALUE = 2**40
_ORDER = 1  # Of the Exp-Golomb codes for values.
_MAX_SPAN = 255
_MAX_DISTINCT = 4096
_MAX_ROOT = 2**16
_PACKED, _BELL, _HISTOGRAM = range(3)
# In a stream, so few values do better under the models that it has learnt than under a new one.
_MOST_WITHOUT_HEADER = 32
# The names of a column's numbers. Each is followed by the name of its values.
_MODEL, _LEAST, _WIDTH = "the model for ", "the least for ", "the width for "
_SHIFT, _SPAN, _CENTRE = "the shift for ", "the span for ", "the centre for "
_SHARPNESS, _SIZE, _GAP = "the sharpness for ", "a histogram's size for ", "a histogram's gap for "
_ROOT, _ENTRY = "a histogram's weight for ", "an entry for "


def _write_packed(writer: Writer, values: Ints, what: str) -> None:
    """The same number of bits for each value; none for a constant column."""
    low = int(values.min())
    width = (int(values.max()) - low).bit_length()
    writer.write_number(low, _LEAST + what, _ORDER)
    writer.write_number(width, _WIDTH + what)
    writer.raw.write_array(values - low, np.full(len(values), width))


def _read_packed(reader: Reader, count: int, what: str) -> Ints:
    low = reader.read_bounded(MAX_VALUE, _LEAST + what, _ORDER)
    width = reader.read_bounded(41, _WIDTH + what)
    if count * width > reader.raw.remaining:
        raise DecodeError("the data ends too early")
    return low + reader.raw.read_array(np.full(count, width))


@lru_cache(maxsize=4096)
def _bell_model(span: int, centre: int, sharpness: int) -> Model:
    step = exp(sharpness * LN2 / 3) / span
    return Model.from_cuts(normal_cuts(span, (centre - 4) * span / 27, step))


def _write_bell(writer: Writer, values: Ints, what: str, centre: int, sharpness: int) -> None:
    """A discretised normal over the top bits, with its tails folded onto the two ends."""
    low = int(values.min())
    excesses, largest = values - low, int(values.max()) - low
    shift = (largest // (_MAX_SPAN + 1)).bit_length()
    span = largest >> shift
    writer.write_number(low, _LEAST + what, _ORDER)
    writer.write_number(shift, _SHIFT + what)
    writer.write_number(span - 1, _SPAN + what, 3)
    writer.write_bits(centre, _CENTRE + what, 5)
    writer.write_bits(sharpness, _SHARPNESS + what, 4)
    writer.write_symbols(excesses >> shift, _bell_model(span, centre, sharpness))
    if shift:
        writer.raw.write_array(excesses & (1 << shift) - 1, np.full(len(values), shift))


def _read_bell(reader: Reader, count: int, what: str) -> Ints:
    low = reader.read_bounded(MAX_VALUE, _LEAST + what, _ORDER)
    shift = reader.read_bounded(40, _SHIFT + what)
    span = reader.read_bounded(_MAX_SPAN - 1, _SPAN + what, 3) + 1
    centre, sharpness = reader.read_bits(_CENTRE + what, 5), reader.read_bits(_SHARPNESS + what, 4)
    tops = reader.read_symbols(count, _bell_model(span, centre, sharpness))
    return low + ((tops << shift) + reader.raw.read_array(np.full(count, shift)) if shift else tops)


def _write_histogram(writer: Writer, values: Ints, what: str) -> None:
    """Each distinct value with the square root of its count: all the precision that it earns."""
    distinct, counts = np.unique(values, return_counts=True)
    roots = np.rint(counts**0.5).astype(np.int64)
    writer.write_number(len(distinct) - 2, _SIZE + what, 1)
    for gap, root in zip(np.diff(distinct, prepend=-1).tolist(), roots.tolist(), strict=True):
        writer.write_number(gap - 1, _GAP + what)
        writer.write_number(root - 1, _ROOT + what, 1)
    writer.write_symbols(np.searchsorted(distinct, values), Model.from_weights(roots**2))


def _read_histogram(reader: Reader, count: int, what: str) -> Ints:
    size = reader.read_bounded(_MAX_DISTINCT - 2, _SIZE + what, 1) + 2
    gaps, roots = np.empty((2, size), np.int64)
    for i in range(size):
        gaps[i] = reader.read_bounded(MAX_VALUE, _GAP + what) + 1
        roots[i] = reader.read_bounded(_MAX_ROOT - 1, _ROOT + what, 1) + 1
    return (np.cumsum(gaps) - 1)[reader.read_symbols(count, Model.from_weights(roots**2))]


_READERS = (_read_packed, _read_bell, _read_histogram)


def column_bits(values: Ints) -> float:
    """What `write_column` would spend."""
    if len(values) <= 1:
        return sum(golomb_bits(int(value), _ORDER) for value in values)
    return fit_column(values)[1]


def _plain_name(count: int, what: str, adaptive: bool) -> str | None:
    """The name under which so many values go one by one; None if they need a header."""
    if count <= 1:
        return what
    return _ENTRY + what if adaptive and count <= _MOST_WITHOUT_HEADER else None


def write_column(writer: Writer, values: Ints, what: str = "a value") -> None:
    """Write integers from 0 to 2^40. The reader must know how many there are."""
    if len(values) and not 0 <= values.min() <= values.max() <= MAX_VALUE:
        raise ArgumentError("a column holds integers from 0 to 2^40")
    if name := _plain_name(len(values), what, writer.adaptive):
        for value in values.tolist():
            writer.write_number(value, name, _ORDER)
    else:
        code, _, centre, sharpness = fit_column(values)
        writer.write_number(code, _MODEL + what)
        if code == _PACKED:
            _write_packed(writer, values, what)
        elif code == _BELL:
            _write_bell(writer, values, what, centre, sharpness)
        else:
            _write_histogram(writer, values, what)


def read_column(reader: Reader, count: int, limit: int, what: str) -> Ints:
    """Read `count` integers, refusing any above `limit`; `what` names one of them."""
    if name := _plain_name(count, what, reader.adaptive):
        return np.array([reader.read_bounded(limit, name, _ORDER) for _ in range(count)], np.int64)
    code = reader.read_number(_MODEL + what)
    if code >= len(_READERS):
        raise DecodeError(f"entropy model {code} is reserved: damaged data, or a later format")
    values = _READERS[code](reader, count, what)
    if values.max() > limit:
        raise DecodeError(f"{what} is {values.max()}, above the limit of {limit}")
    return values
