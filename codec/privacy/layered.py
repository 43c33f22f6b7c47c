"""Layered dithering of a point in the unit ball: the rounding error is exactly the noise."""

from collections.abc import Iterable, Iterator

import numpy as np

from codec.errors import DecodeError
from codec.format.lattice import Bulk, read_cells, write_cells
from codec.format.payload import Reader, Writer
from codec.util.types import Floats

Lattices = tuple[Floats, Floats]  # Each coordinate's step, and its dither.

_ROUNDING = 1e-9  # Of a squared length.
OUT_OF_REACH = "no vector within the radius gives this message"


def write_rounded(writer: Writer, point: Floats, lattices: Lattices, model: Bulk) -> None:
    steps, dithers = lattices
    cells = np.floor(point / steps - dithers + 0.5).astype(np.int64)
    write_cells(writer, cells, steps, dithers, model)


def read_rounded(
    reader: Reader, pieces: Iterable[Lattices], model: Bulk | None = None
) -> Iterator[Floats]:
    """The point with its noise, a piece at a time. If a `model` is given, no other will do."""
    least_square = 0.0
    for steps, dithers in pieces:
        found, cells = read_cells(reader, steps, dithers)
        point = (cells + dithers) * steps
        shortest = np.maximum(np.abs(point) - steps / 2, 0)
        least_square += float(np.einsum("i,i", shortest, shortest))
        if model not in (None, found) or not least_square <= 1 + _ROUNDING:
            raise DecodeError(OUT_OF_REACH)
        yield point
    reader.finish()
