"""Layered dithered quantisation: an exact sample of a normal q, in linear time.

A uniform error of random width 2 s sqrt(chi2_3) is exactly N(0, s^2). Both ends draw the width and
a dither; the message has the lattice cell, and s rounded down to a grid. The encoder adds the
variance that the rounding lost.
"""

import math
from dataclasses import dataclass

import numpy as np

from codec.bits.fields import Field, cheapest_field_below
from codec.bits.lattice import Bulk, fit_bulk, read_cells, write_cells
from codec.bits.payload import Reader, Writer
from codec.distributions.pair import Pair
from codec.rcc.parts import Context, ExactPlan
from codec.shared.elementary import LN2, exp, log
from codec.shared.jit import Floats, Ints, jit
from codec.shared.philox import DITHER, TARGET_NOISE, Source, uniform_pair
from codec.shared.quantiles import normal_quantile

_LEVELS_PER_OCTAVE = 64
_LEVELS = range(-128 * _LEVELS_PER_OCTAVE, 128 * _LEVELS_PER_OCTAVE + 1)
# Keeps cells within 64 bits. A chi-square of three degrees falls under it once in 2^62.
_SMALLEST_SQUARE = 2.0**-40
_TYPICAL_STEP = 2.88  # The geometric mean of 2 sqrt(chi2_3).
# Rounding a scale down further could put its mean more than 2^62 of the smallest steps away.
_DEEPEST_DROP = 8 * _LEVELS_PER_OCTAVE


@jit
def _level_scales(levels: Ints) -> Floats:
    scales = np.empty(len(levels))
    for i in range(len(levels)):
        repeated = i > 0 and levels[i] == levels[i - 1]
        scales[i] = scales[i - 1] if repeated else exp(levels[i] * LN2 / _LEVELS_PER_OCTAVE)
    return scales


@jit
def _lattices(key: int, step: int, positions: Ints, scales: Floats) -> tuple[Floats, Floats]:
    """Each coordinate's step and dither."""
    steps, dithers = np.empty(len(positions)), np.empty(len(positions))
    for i in range(len(positions)):
        u, v = uniform_pair(key, step, DITHER, positions[i], 0)
        normal = normal_quantile(u, 1.0 - u)
        square = max(normal * normal - 2.0 * log(v), _SMALLEST_SQUARE)
        steps[i] = 2.0 * scales[i] * math.sqrt(square)
        dithers[i] = uniform_pair(key, step, DITHER, positions[i], 1)[0]
    return steps, dithers


@jit
def _noisy_means(key: int, step: int, positions: Ints, means: Floats, noise: Floats) -> Floats:
    points = np.empty(len(positions))
    for i in range(len(positions)):
        u = uniform_pair(key, step, TARGET_NOISE, positions[i], 0)[0]
        points[i] = means[i] + noise[i] * normal_quantile(u, 1.0 - u)
    return points


@dataclass(frozen=True)
class DitherPart:
    method = "dither"
    positions: Ints
    levels: Field
    bulk: Bulk
    steps: Floats
    dithers: Floats
    cells: Ints

    def write(self, writer: Writer) -> None:
        self.levels.write(writer)
        write_cells(writer, self.cells, self.steps, self.dithers, self.bulk)

    @classmethod
    def read(cls, reader: Reader, context: Context, positions: Ints) -> "DitherPart":
        levels = Field.read(reader, context.shape, positions, _LEVELS, "a dither's scale")
        reader.charge("scales")
        steps, dithers = _lattices(*context.source, positions, _level_scales(levels.values))
        bulk, cells = read_cells(reader, steps, dithers)
        reader.charge("cells")
        return cls(positions, levels, bulk, steps, dithers, cells)

    def values(self, context: Context) -> Floats:
        return (self.cells + self.dithers) * self.steps


class DitherPlan(ExactPlan):
    def __init__(self, pair: Pair, positions: Ints, source: Source) -> None:
        self.positions, self._source = positions, source
        self._means, scales = pair.mean[positions], pair.scale[positions]
        # A scale on the grid stays there, though its logarithm may be a few ulps short.
        levels = np.floor(np.log2(scales) * _LEVELS_PER_OCTAVE + 1e-11).astype(np.int64)
        self._levels = cheapest_field_below(
            levels, pair.shape, positions, 1 / _LEVELS_PER_OCTAVE, _DEEPEST_DROP
        )
        self._scales = _level_scales(self._levels.values)
        self._noise = np.sqrt(np.maximum((scales - self._scales) * (scales + self._scales), 0))
        self._bulk, cell_bits = fit_bulk(self._means, self._noise, _TYPICAL_STEP * self._scales)
        self.bits = self._levels.bits() + cell_bits

    def finish(self, winners: Ints) -> DitherPart:
        points = _noisy_means(*self._source, self.positions, self._means, self._noise)
        steps, dithers = _lattices(*self._source, self.positions, self._scales)
        cells = np.floor(points / steps - dithers + 0.5).astype(np.int64)
        return DitherPart(self.positions, self._levels, self._bulk, steps, dithers, cells)
