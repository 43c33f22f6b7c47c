"""How a search's coordinates are cut into blocks, and how the cuts travel."""

from dataclasses import dataclass

import numpy as np

from codec.errors import DecodeError
from codec.format.columns import column_bits, read_column, write_column
from codec.format.payload import Reader, Writer
from codec.shared.philox import Source, shuffle
from codec.util.types import Ints

BITS_PER_DOUBLING = 2  # Of the number of blocks, in its Golomb code.
_CUTS, _LENGTH = "the number of cuts", "a block's length"
_SHUFFLED, _EVEN = "whether blocks are shuffled", "whether blocks are even"


def even_bounds(size: int, count: int) -> Ints:
    return np.arange(count + 1) * size // count


@dataclass(frozen=True)
class Blocks:
    """Block b has the coordinates order[bounds[b]:bounds[b + 1]]."""

    bounds: Ints
    shuffled: bool = False

    @classmethod
    def single(cls, size: int) -> "Blocks":
        return cls(np.array([0, size]))

    @property
    def count(self) -> int:
        return len(self.bounds) - 1

    @property
    def size(self) -> int:
        return int(self.bounds[-1])

    @property
    def even(self) -> bool:
        return np.array_equal(self.bounds, even_bounds(self.size, self.count))

    def order(self, source: Source) -> Ints:
        return shuffle(*source, self.size) if self.shuffled else np.arange(self.size)

    def spread(self, values: Ints, source: Source) -> Ints:
        """Give each coordinate the value of its block."""
        result = np.empty(self.size, np.int64)
        result[self.order(source)] = np.repeat(values, self.bounds[1:] - self.bounds[:-1])
        return result

    def bits(self) -> float:
        cuts = 0.0 if self.even else column_bits(np.diff(self.bounds[:-1]) - 1)
        return BITS_PER_DOUBLING * self.count.bit_length() + cuts

    def write(self, writer: Writer) -> None:
        if self.size > 1:
            writer.write_number(self.count - 1, _CUTS)
        if self.count > 1:
            writer.write_bits(self.shuffled, _SHUFFLED)
            writer.write_bits(self.even, _EVEN)
            if not self.even:
                write_column(writer, np.diff(self.bounds[:-1]) - 1, _LENGTH)

    @classmethod
    def read(cls, reader: Reader, size: int) -> "Blocks":
        count = reader.read_bounded(size - 1, _CUTS) + 1 if size > 1 else 1
        if count == 1:
            return cls.single(size)
        shuffled = bool(reader.read_bits(_SHUFFLED))
        if reader.read_bits(_EVEN):
            return cls(even_bounds(size, count), shuffled)
        stops = np.cumsum(read_column(reader, count - 1, size, _LENGTH) + 1)
        if stops[-1] >= size:
            raise DecodeError("the blocks hold more coordinates than the sample")
        return cls(np.concatenate([[0], stops, [size]]), shuffled)
