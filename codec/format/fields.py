"""Fields: one integer for each coordinate, sent once along the axes where it repeats."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from codec._native import price_grids
from codec.errors import DecodeError
from codec.format.columns import column_bits, read_column, write_column
from codec.format.payload import Reader, Writer, golomb_bits, signed_bits
from codec.util.types import Ints, Shape

_MAX_GRID = 8
FRACTION_BITS = 26  # The most that a field may have, where it may have any.
# Axes are tried for sharing where that costs a coordinate at most so many bits.
_BITS_LOST_TO_SHARING = 0.02, 0.3
# A coarser grid saves a shared value only about so many bits, less than many coordinates lose.
_BITS_SAVED_BY_COARSENING = 4
# The names of a field's numbers. Each is followed by the name of its values.
_VARIES, _GRID, _LOWEST = "an axis for ", "the grid for ", "the lowest for "


def long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size > 1]


def _entries(shape: Shape, positions: Ints, varying: Sequence[int]) -> tuple[int, Ints]:
    """How many entries the positions need between them, and which one each reads."""
    if len(varying) == len(long_axes(shape)):
        return len(positions), np.arange(len(positions))
    keys = np.zeros(len(positions), np.int64)
    for axis in varying:
        keys = keys * shape[axis] + positions // math.prod(shape[axis + 1 :]) % shape[axis]
    used = np.cumsum(np.bincount(keys) > 0)
    return int(used[-1]), used[keys] - 1


def _require_allowed(value: int, allowed: range, what: str) -> None:
    if value not in allowed:
        raise DecodeError(f"{what} is out of range")


def _grid_code(grid: int) -> int:
    return grid if grid >= 0 else _MAX_GRID - grid


def _header_bits(shape: Shape, grid: int, low: int) -> int:
    return len(long_axes(shape)) + golomb_bits(_grid_code(grid)) + signed_bits(low, 2)


@dataclass(frozen=True)
class Field:
    """`entries`, in units of 2^grid, laid along the `varying` axes; `values` is the result.

    A negative grid gives fractions. `values` are then still integers, in multiples of `unit`.
    """

    shape: Shape
    varying: tuple[int, ...]
    grid: int
    entries: Ints
    values: Ints

    @classmethod
    def constant(cls, entry: int, shape: Shape, size: int, grid: int = 0) -> "Field":
        """Its `values` are a view that takes no memory."""
        values = np.ndarray(size, np.int64, np.int64(entry << max(grid, 0)).tobytes(), strides=0)
        return cls(shape, (), grid, np.array([entry]), values)

    @classmethod
    def below(
        cls, values: Ints, shape: Shape, positions: Ints, varying: Sequence[int], grid: int = 0
    ) -> "Field":
        """The largest field along those axes which nowhere exceeds `values`; `grid` is <= 0."""
        if not varying:
            return cls.constant(int(values.min()), shape, len(positions), grid)
        if len(varying) == len(long_axes(shape)):
            return cls(shape, tuple(varying), grid, values, values)
        if len(positions) == math.prod(shape):
            shared = tuple(axis for axis in range(len(shape)) if axis not in varying)
            least = values.reshape(shape).min(axis=shared, keepdims=True)
            return cls(shape, tuple(varying), grid, least.ravel(), np.full(shape, least).ravel())
        count, entry_of = _entries(shape, positions, varying)
        entries = np.full(count, values.max())
        np.minimum.at(entries, entry_of, values)
        return cls(shape, tuple(varying), grid, entries, entries[entry_of])

    @property
    def unit(self) -> float:
        return 2.0 ** min(self.grid, 0)

    @property
    def compact_values(self) -> Ints:
        """`values`, or only the first where they all share one entry."""
        return self.values if len(self.entries) > 1 else self.values[:1]

    def coarsened(self, octaves: int) -> "Field":
        if octaves == 0:
            return self
        grid, entries = self.grid + octaves, self.entries >> octaves
        if not self.varying:
            return Field.constant(int(entries[0]), self.shape, len(self.values), grid)
        values = self.values >> grid - min(self.grid, 0) << max(grid, 0)
        return Field(self.shape, self.varying, grid, entries, values)

    def cheapest_grid(
        self, wanted: Ints, grids: int, penalty: Callable[[float, float], float]
    ) -> tuple[float, "Field"]:
        """The least price, and its field, among this one (of grid <= 0) and the next coarser.

        A price is the field's bits plus `penalty` of its mean and deepest drop under `wanted`.
        """
        low = int(self.entries.min())
        lines = price_grids(self.entries, wanted, self.compact_values, grids).tolist()
        price, octaves = min(
            (
                _header_bits(self.shape, self.grid + octaves, low >> octaves)
                + column
                + penalty(total / len(wanted) * self.unit, deepest * self.unit),
                octaves,
            )
            for octaves, (column, total, deepest) in enumerate(lines)
        )
        return price, self.coarsened(octaves)

    def header_bits(self) -> int:
        return _header_bits(self.shape, self.grid, int(self.entries.min()))

    def bits(self) -> float:
        low = int(self.entries.min())
        column = column_bits(self.entries - low) if len(self.entries) > 1 else 0
        return self.header_bits() + column

    def write(self, writer: Writer, what: str = "a value") -> None:
        for axis in long_axes(self.shape):
            writer.write_bits(axis in self.varying, _VARIES + what)
        writer.write_number(_grid_code(self.grid), _GRID + what)
        low = int(self.entries.min())
        writer.write_signed(low, _LOWEST + what, 2)
        if len(self.entries) > 1:
            write_column(writer, self.entries - low, what)

    @classmethod
    def read(
        cls,
        reader: Reader,
        shape: Shape,
        positions: Ints,
        allowed: range,
        what: str,
        fractions: bool = False,
    ) -> "Field":
        varying = tuple(axis for axis in long_axes(shape) if reader.read_bits(_VARIES + what))
        code = reader.read_bounded(_MAX_GRID + fractions * FRACTION_BITS, _GRID + what)
        grid = code if code <= _MAX_GRID else _MAX_GRID - code
        if grid < 0:
            allowed = range(allowed[0] << -grid, (allowed[-1] << -grid) + 1)
        low, shift = reader.read_signed(_LOWEST + what, 2), max(grid, 0)
        if not varying:
            _require_allowed(low << shift, allowed, what)
            return cls.constant(low, shape, len(positions), grid)
        count, entry_of = _entries(shape, positions, varying)
        excess = read_column(reader, count, len(allowed), what) if count > 1 else np.array([0])
        for end in (excess.min(), excess.max()):
            _require_allowed(low + int(end) << shift, allowed, what)
        return cls(shape, varying, grid, low + excess, ((low + excess) << shift)[entry_of])


def _repeating(values: Ints, shape: Shape, positions: Ints, slack: float) -> list[int]:
    """The axes left after dropping all that lower the values by at most `slack` on average."""
    varying = long_axes(shape)
    for axis in long_axes(shape):
        others = [other for other in varying if other != axis]
        if (values - Field.below(values, shape, positions, others).values).mean() <= slack:
            varying = others
    return varying


def exact_field(values: Ints, shape: Shape, positions: Ints) -> Field:
    return Field.below(values, shape, positions, _repeating(values, shape, positions, 0))


def cheapest_field_below(
    values: Ints,
    shape: Shape,
    positions: Ints,
    bits_per_unit: float,
    deepest_drop: float,
) -> Field:
    """Round down and share where that saves more than the `bits_per_unit` that it costs."""
    layouts: set[tuple[int, ...]] = {()}
    if values.min() < values.max():
        layouts.add(tuple(long_axes(shape)))
        for slack_bits in _BITS_LOST_TO_SHARING if len(long_axes(shape)) > 1 else ():
            layouts.add(tuple(_repeating(values, shape, positions, slack_bits / bits_per_unit)))

    def penalty(mean_drop: float, deepest: float) -> float:
        return bits_per_unit * mean_drop * len(values) if deepest <= deepest_drop else math.inf

    def grids(varying: tuple[int, ...]) -> int:
        may_pay = varying or len(values) * bits_per_unit < _BITS_SAVED_BY_COARSENING
        return _MAX_GRID if may_pay else 1

    finest = [Field.below(values, shape, positions, varying) for varying in sorted(layouts)]
    options = (field.cheapest_grid(values, grids(field.varying), penalty) for field in finest)
    return min(options, key=lambda option: option[0])[1]
