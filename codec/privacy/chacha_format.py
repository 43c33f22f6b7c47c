"""Formats 13 and 14 of `GaussianMean`, for seeds of 32 bytes: dither or the trellis, on ChaCha20.

Both give the point plus exactly N(0, scale^2). The choice between them, and all else that the
encoder chooses before a draw, follows from the public parameters alone.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from codec import _trellis
from codec.errors import DecodeError
from codec.format.lattice import TYPICAL_STEP, Bulk, fit_bulk
from codec.format.payload import Reader, Writer
from codec.format.versions import REPORT_BY_DITHER, REPORT_BY_TRELLIS, VERSION_BITS
from codec.privacy.layered import OUT_OF_REACH, Lattices, read_rounded, write_rounded
from codec.privacy.vectors import Point
from codec.rcc.planning.blocks import even_bounds
from codec.rcc.trellis.driver import Trellis, read_codes, write_codes
from codec.rcc.trellis.fields import UNIFORM_SIZES, Quantiser
from codec.rcc.trellis.sizes import AMPLE, best_haze_bits, chunk_bits
from codec.util.types import Floats, Ints

_PIECE_SIZE = 2**18
# A uniform rotation of n draws n^2 / 2 normals, so chunks shrink as the vector grows. This holds
# a message to 2^23 normals, also for a server that must decode whatever it is sent.
_DIMENSIONS_TIMES_CHUNK, _MOST_TRELLIS_DIMENSIONS = 2**24, 2**18
_FINEST_TRELLIS_SCALE = 2.0**-22  # Under this a float64 rotation would blur the noise.
_MEMORY, _PASSES = 10, 3
_SURPRISE = 12  # The noise is so many scales longer than sqrt(dimensions) once in 10^31.


def _has_trellis(dimensions: int) -> bool:
    return 2 <= dimensions <= _MOST_TRELLIS_DIMENSIONS


def _chunk_sizes(dimensions: int) -> Ints:
    largest = min(_DIMENSIONS_TIMES_CHUNK // dimensions, UNIFORM_SIZES[-1])
    return np.diff(even_bounds(dimensions, -(-dimensions // largest)))


class _Choice(NamedTuple):
    model: Bulk  # For dither.
    quantiser: Quantiser | None  # For the trellis, if that is the smaller.


@lru_cache(maxsize=16)
def _choose(dimensions: int, scale: float) -> _Choice:
    """By the expected sizes for a point of full length in a random direction."""
    spread, piece = np.array([dimensions**-0.5]), min(dimensions, _PIECE_SIZE)
    model, dither_bits = fit_bulk(np.zeros(piece), spread, np.array([TYPICAL_STEP * scale]))
    if _has_trellis(dimensions) and scale >= _FINEST_TRELLIS_SCALE:
        sizes, energy = _chunk_sizes(dimensions), 1 / (dimensions * scale**2)
        quantiser = Quantiser(_MEMORY, best_haze_bits(int(sizes[0]), math.log2(1 + energy) / 2))
        energies = sizes.astype(np.float64) * energy
        if chunk_bits(sizes, energies, quantiser, fit=AMPLE).sum() < dither_bits:
            return _Choice(model, quantiser)
    return _Choice(model, None)


@dataclass(frozen=True)
class ChaChaFormat:
    """One client's message, with noise of this `scale`. The check covers `context`."""

    dimensions: int
    scale: float
    seed: bytes = field(repr=False)
    context: bytes
    check_bytes = 4

    def check(self, payload: bytes) -> bytes:
        """A CRC would give away bits of the seed."""
        covered = len(self.context).to_bytes(8) + self.context + payload
        return hashlib.blake2s(covered, key=self.seed, digest_size=self.check_bytes).digest()

    def write(self, point: Point, method: str) -> bytes:
        writer, (model, quantiser) = Writer(lean=True), _choose(self.dimensions, self.scale)
        if method == "auto" and quantiser is not None:
            self._write_words(writer, point, quantiser)
            return writer.to_bytes(REPORT_BY_TRELLIS.tag, VERSION_BITS)
        for number, lattices in enumerate(self._lattices()):
            start = number * _PIECE_SIZE
            write_rounded(writer, point(start, start + len(lattices[0])), lattices, model)
        return writer.to_bytes(REPORT_BY_DITHER.tag, VERSION_BITS)

    def read(self, payload: bytes) -> Iterator[Floats]:
        reader = Reader(payload, VERSION_BITS, lean=True)
        if reader.tag == REPORT_BY_DITHER.tag:
            return read_rounded(reader, self._lattices())
        if reader.tag == REPORT_BY_TRELLIS.tag and _has_trellis(self.dimensions):
            return iter([self._read_words(reader)])
        raise DecodeError(f"format version {reader.tag} is not that of this GaussianMean")

    def _lattices(self) -> Iterator[Lattices]:
        for number, start in enumerate(range(0, self.dimensions, _PIECE_SIZE)):
            size = min(self.dimensions - start, _PIECE_SIZE)
            yield _trellis.secret_lattices(self.seed, number, size, self.scale)

    def _trellis(self, quantiser: Quantiser) -> Trellis:
        sizes = _chunk_sizes(self.dimensions).tolist()
        return Trellis(self.seed, self.scale, quantiser, uniform=True, sizes=sizes)

    def _write_words(self, writer: Writer, point: Point, quantiser: Quantiser) -> None:
        trellis = self._trellis(quantiser)
        codes = trellis.encode(lambda stretch: point(stretch.start, stretch.stop), passes=_PASSES)
        quantiser.write(writer)
        write_codes(writer, codes, trellis.sizes, quantiser)

    def _read_words(self, reader: Reader) -> Floats:
        trellis = self._trellis(Quantiser.read(reader))
        codes = read_codes(reader, trellis.sizes, trellis.quantiser)
        reader.finish()
        trellis.decode(codes, point := np.empty(self.dimensions))
        longest = 1 + self.scale * (math.sqrt(self.dimensions) + _SURPRISE)
        if not np.einsum("i,i", point, point) <= longest**2:
            raise DecodeError(OUT_OF_REACH)
        return point
