"""Fields: one integer for each coordinate, sent once along the axes where it repeats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from codec.bits.columns import column_bits, read_column, write_column
from codec.bits.payload import Reader, Writer
from codec.errors import DecodeError
from codec.shared.jit import Ints, Shape

_MAX_GRID = 8


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size > 1]


def _entries(shape: Shape, positions: Ints, varying: Sequence[int]) -> tuple[int, Ints]:
    """How many entries the positions need between them, and which one each reads."""
    if not varying:
        return 1, np.zeros(len(positions), np.int64)
    if len(varying) == len(_long_axes(shape)):
        return len(positions), np.arange(len(positions))
    keys = np.zeros(len(positions), np.int64)
    for axis in varying:
        keys = keys * shape[axis] + positions // math.prod(shape[axis + 1 :]) % shape[axis]
    used = np.cumsum(np.bincount(keys) > 0)
    return int(used[-1]), used[keys] - 1


@dataclass(frozen=True)
class Field:
    """`entries`, in units of 2^grid, laid along the `varying` axes; `values` is the result."""

    shape: Shape
    varying: tuple[int, ...]
    grid: int
    entries: Ints
    values: Ints

    @classmethod
    def below(cls, values: Ints, shape: Shape, positions: Ints, varying: Sequence[int]) -> "Field":
        """The largest field along those axes which nowhere exceeds `values`."""
        count, entry_of = _entries(shape, positions, varying)
        entries = np.full(count, values.max() if count > 1 else values.min())
        if count > 1:
            np.minimum.at(entries, entry_of, values)
        return cls(shape, tuple(varying), 0, entries, entries[entry_of])

    def coarsened(self, octaves: int) -> "Field":
        if octaves == 0:
            return self
        grid = self.grid + octaves
        entries, values = self.entries >> octaves, self.values >> grid << grid
        return Field(self.shape, self.varying, grid, entries, values)

    def bits(self) -> float:
        low = int(self.entries.min())
        header = len(_long_axes(self.shape)) + 2 * (self.grid.bit_length() + low.bit_length() + 1)
        return header + (column_bits(self.entries - low) if len(self.entries) > 1 else 0)

    def write(self, writer: Writer) -> None:
        for axis in _long_axes(self.shape):
            writer.raw.write(axis in self.varying, 1)
        writer.raw.write_golomb(self.grid)
        low = int(self.entries.min())
        writer.write_signed(low, 2)
        if len(self.entries) > 1:
            write_column(writer, self.entries - low)

    @classmethod
    def read(
        cls, reader: Reader, shape: Shape, positions: Ints, allowed: range, what: str
    ) -> "Field":
        varying = tuple(axis for axis in _long_axes(shape) if reader.raw.read(1))
        grid = reader.read_bounded(_MAX_GRID, "a field's grid")
        low = reader.read_signed(2)
        count, entry_of = _entries(shape, positions, varying)
        excess = read_column(reader, count, len(allowed), what) if count > 1 else np.array([0])
        if any((low + int(end)) << grid not in allowed for end in (excess.min(), excess.max())):
            raise DecodeError(f"{what} is out of range")
        return cls(shape, varying, grid, low + excess, ((low + excess) << grid)[entry_of])


def _repeating(values: Ints, shape: Shape, positions: Ints, slack: float) -> list[int]:
    """The axes left after dropping all that lower the values by at most `slack` on average."""
    varying = _long_axes(shape)
    for axis in _long_axes(shape):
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
        layouts.add(tuple(_long_axes(shape)))
        for slack_bits in (0.02, 0.3) if len(_long_axes(shape)) > 1 else ():
            layouts.add(tuple(_repeating(values, shape, positions, slack_bits / bits_per_unit)))

    def price(field: Field) -> float:
        drops = values - field.values
        if drops.max() > deepest_drop:
            return math.inf
        return field.bits() + bits_per_unit * float(drops.sum())

    def grids(varying: tuple[int, ...]) -> range:
        # A coarser grid saves a shared value only a few bits, less than many coordinates lose.
        return range(_MAX_GRID if varying or len(values) * bits_per_unit < 4 else 1)

    finest = [Field.below(values, shape, positions, varying) for varying in sorted(layouts)]
    return min((f.coarsened(grid) for f in finest for grid in grids(f.varying)), key=price)
