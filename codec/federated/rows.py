"""The parts of a tensor that get noise, each of which is some of its rows.

Rows of zeros, such as the words of an embedding that a batch never saw, are in no part. Faint rows
have parts of their own, with less noise: a batch norm amplifies a dead channel hundreds of times.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from codec.errors import DecodeError
from codec.federated.tensors import STRETCH, Leaf
from codec.format.payload import Reader, Writer
from codec.util.types import Floats, Ints, Mask

_LARGEST_ORDER, _MOST_PARTS = 31, 4
# Each part's rows are so many times fainter than the tensor, or than the last part's.
_FAINTER = 32
# A shorter row may be faint by chance, and one with fewer bits is not worth pointing out.
_LEAST_WIDTH_OF_FAINT_ROW, _LEAST_BITS_OF_FAINT_ROW = 8, 32


def row_count(leaf: Leaf) -> int:
    """Rows lie along the first axis. A vector or a scalar is one row."""
    return leaf.shape[0] if len(leaf.shape) > 1 else 1


def _stretches(leaf: Leaf) -> Iterator[tuple[int, int, slice, Ints]]:
    """Each stretch's start and stop, the rows that it meets, and where in it they start."""
    width = leaf.size // row_count(leaf)
    for start in range(0, leaf.size, STRETCH):
        (first, offset), stop = divmod(start, width), min(start + STRETCH, leaf.size)
        starts = np.arange(-offset, stop - start, width).clip(0)
        yield start, stop, slice(first, first + len(starts)), starts


def _nonzero_rows(leaf: Leaf) -> Mask:
    nonzero = np.zeros(row_count(leaf), bool)
    for start, stop, rows, starts in _stretches(leaf):
        nonzero[rows] |= leaf.take(start + starts) != 0  # Mostly a row's first value settles it.
        if not nonzero[rows].all():
            nonzero[rows] |= np.logical_or.reduceat(leaf.read(start, stop) != 0, starts)
    return nonzero


@np.errstate(over="ignore", invalid="ignore")
def _part_numbers(leaf: Leaf, nonzero: Mask) -> Ints:
    energies = np.zeros(row_count(leaf))
    for start, stop, rows, starts in _stretches(leaf):
        energies[rows] += np.add.reduceat(leaf.read(start, stop) ** 2, starts)
    limits = energies[nonzero].mean() / float(_FAINTER) ** (2 * np.arange(1, _MOST_PARTS))
    return np.asarray((energies[:, None] < limits).sum(axis=1))


def noisy_parts(leaf: Leaf, bits: float) -> list["Rows"]:
    if not (nonzero := _nonzero_rows(leaf)).any():
        return []
    least_width = max(_LEAST_WIDTH_OF_FAINT_ROW, _LEAST_BITS_OF_FAINT_ROW / bits)
    if len(nonzero) == 1 or leaf.size // len(nonzero) < least_width:
        return [Rows.where(leaf, nonzero)]
    numbers = _part_numbers(leaf, nonzero)
    return [Rows.where(leaf, nonzero & (numbers == own)) for own in np.unique(numbers[nonzero])]


def write_parts(writer: Writer, parts: Sequence["Rows"]) -> None:
    writer.raw.write_golomb(len(parts) - 1)
    for rows in parts:
        rows.write_runs(writer)


def read_parts(reader: Reader, leaf: Leaf) -> list["Rows"]:
    count = 1 + reader.read_bounded(_MOST_PARTS - 1, "the number of a tensor's further parts")
    parts = [Rows.read_runs(reader, leaf) for _ in range(count)]
    if np.sum([rows.mask for rows in parts], axis=0, dtype=np.uint8).max() > 1:
        raise DecodeError(f"a row of {leaf.name} is sent twice")
    return parts


def _best_order(values: Ints) -> int:
    """Of the Exp-Golomb code that is shortest for these."""

    def bits(order: int) -> int:
        return int((2 * np.frexp(values + 2.0**order)[1] - order).sum())

    return min(range(int(values.max(initial=0)).bit_length() + 1), key=bits)


class Rows:
    """Some rows of a leaf, end to end.

    `runs` counts rows that are left out, then taken, and so on. Only the first may be 0.
    """

    def __init__(self, leaf: Leaf, runs: Sequence[int] | Ints) -> None:
        self.leaf, self._runs = leaf, np.asarray(runs, np.int64)
        lengths = self._runs * (leaf.size // row_count(leaf))
        # For each run that is taken: where it starts here, and what is left out before it.
        self._starts = np.append(0, np.cumsum(lengths[1::2]))
        self._skipped = np.cumsum(lengths[::2])
        self.size = int(self._starts[-1])

    @classmethod
    def all_of(cls, leaf: Leaf) -> "Rows":
        return cls(leaf, [0, row_count(leaf)])

    @classmethod
    def where(cls, leaf: Leaf, mask: Mask) -> "Rows":
        changes = np.flatnonzero(mask != np.append(False, mask[:-1]))
        return cls(leaf, np.diff(np.concatenate([[0], changes, [len(mask)]])))

    @property
    def mask(self) -> Mask:
        return np.repeat(np.arange(len(self._runs)) % 2 == 1, self._runs)

    def places(self, start: int, stop: int) -> slice | Ints:
        """Where these coordinates lie in the leaf."""
        if self.size == self.leaf.size:
            return slice(start, stop)
        first, last = np.searchsorted(self._starts, [start, stop - 1], "right") - 1
        lengths = np.diff(self._starts[first : last + 2].clip(start, stop))
        skipped: Ints = np.repeat(self._skipped[first : last + 1], lengths)
        return skipped + np.arange(start, stop)

    def read(self, start: int, stop: int) -> Floats:
        return self.leaf.take(self.places(start, stop))

    def write_runs(self, writer: Writer) -> None:
        coded = self._runs - (np.arange(len(self._runs)) > 0)
        orders = [min(_best_order(coded[side::2]), _LARGEST_ORDER) for side in (0, 1)]
        for order in orders:
            writer.raw.write_golomb(order)
        for at, value in enumerate(coded.tolist()):
            writer.raw.write_golomb(value, orders[at % 2])

    @classmethod
    def read_runs(cls, reader: Reader, leaf: Leaf) -> "Rows":
        orders = [reader.read_bounded(_LARGEST_ORDER, "the order of a run's code") for _ in (0, 1)]
        runs: list[int] = []
        left = row_count(leaf)
        while left > 0:
            runs.append(reader.raw.read_golomb(orders[len(runs) % 2]) + bool(runs))
            left -= runs[-1]
        if left or len(runs) == 1:
            raise DecodeError(f"the rows that are sent do not fit {leaf.name}")
        return cls(leaf, runs)
