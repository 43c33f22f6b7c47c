"""Reads format 15 of `GaussianMean`, for integer seeds: dither on Philox. Nothing writes it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from codec.api.indices import candidate
from codec.distributions.families import Normal, Uniform
from codec.errors import ArgumentError, DecodeError
from codec.format.container import CHECK_BYTES, Check
from codec.format.lattice import Bulk
from codec.format.payload import Reader
from codec.format.versions import REPORT_15, VERSION_BITS
from codec.privacy.arguments import MAX_DIMENSIONS
from codec.privacy.layered import Lattices, read_rounded
from codec.util.types import Floats

_SMALLEST_SQUARE = 2.0**-40  # Keeps cells within 64 bits.


@dataclass(frozen=True)
class PhiloxFormat:
    """One client's message, with noise of this `scale`. The check covers `context`."""

    dimensions: int
    scale: float
    seed: int
    context: bytes
    check_bytes = CHECK_BYTES

    def __post_init__(self) -> None:
        if self.dimensions > MAX_DIMENSIONS:
            raise ArgumentError("no message of over 2^24 dimensions has an integer seed")

    def check(self, payload: bytes) -> bytes:
        return Check(self.seed, self.context).close(payload)

    def read(self, payload: bytes) -> Iterator[Floats]:
        reader = Reader(payload, VERSION_BITS)
        if reader.tag != REPORT_15.tag:
            raise DecodeError(f"format version {reader.tag} is not that of a GaussianMean")
        return read_rounded(reader, [self._lattices()], self._model)

    @property
    def _model(self) -> Bulk:
        """Coordinates of about 1 / sqrt(dimensions). A fitted model would tell of the vector."""
        return Bulk(1 - (self.dimensions**2).bit_length(), 0)

    def _lattices(self) -> Lattices:
        """A uniform error of width 2 s sqrt(chi2_3) is exactly N(0, s^2)."""
        zeros = np.zeros(self.dimensions)
        squares = sum(candidate(Normal(zeros, 1.0), self.seed, k) ** 2 for k in range(3))
        steps = 2 * self.scale * np.sqrt(np.maximum(squares, _SMALLEST_SQUARE))
        return steps, candidate(Uniform(zeros, 1.0), self.seed, 3)
