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
from codec.shared.philox import DITHER, TARGET_NOISE, Source, uniform_pairs
from codec.shared.quantiles import normal_quantiles

_LEVELS_PER_OCTAVE = 64
_LEVELS = range(-128 * _LEVELS_PER_OCTAVE, 128 * _LEVELS_PER_OCTAVE + 1)
# Keeps cells within 64 bits. A chi-square of three degrees falls under it once in 2^62.
_SMALLEST_SQUARE = 2.0**-40
_TYPICAL_STEP = 2.88  # The geometric mean of 2 sqrt(chi2_3).
# A point within this many scales of zero is within 2^61 of the smallest steps.
_FARTHEST_POINT = 2.0**42
_CHUNK = 1024  # Temporary arrays of this length stay in the cache.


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
    for start in range(0, len(positions), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        u, v = uniform_pairs(key, step, DITHER, positions[chunk], 0)
        offsets = uniform_pairs(key, step, DITHER, positions[chunk], 1)[0]
        normals, own_scales = normal_quantiles(u), scales[chunk]
        own_steps, own_dithers = steps[chunk], dithers[chunk]
        for i in range(len(u)):
            square = max(normals[i] * normals[i] - 2.0 * log(v[i]), _SMALLEST_SQUARE)
            own_steps[i], own_dithers[i] = 2.0 * own_scales[i] * math.sqrt(square), offsets[i]
    return steps, dithers


@jit
def _cells(
    source: Source, positions: Ints, means: Floats, noise: Floats, steps: Floats, dithers: Floats
) -> Ints:
    cells = np.empty(len(positions), np.int64)
    for start in range(0, len(positions), _CHUNK):
        own = positions[start : start + _CHUNK]
        normals = normal_quantiles(uniform_pairs(source.key, source.step, TARGET_NOISE, own, 0)[0])
        for i in range(start, start + len(own)):
            point = means[i] + noise[i] * normals[i - start]
            cells[i] = math.floor(point / steps[i] - dithers[i] + 0.5)
    return cells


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
        room = _FARTHEST_POINT / (np.abs(self._means / scales).max() + 9)
        deepest_drop = math.log2(room) * _LEVELS_PER_OCTAVE - 1
        self._levels = cheapest_field_below(
            levels, pair.shape, positions, 1 / _LEVELS_PER_OCTAVE, deepest_drop
        )
        self._scales = _level_scales(self._levels.values)
        self._noise = np.sqrt(np.maximum((scales - self._scales) * (scales + self._scales), 0))
        self._bulk, cell_bits = fit_bulk(self._means, self._noise, _TYPICAL_STEP * self._scales)
        self.bits = self._levels.bits() + cell_bits

    def finish(self, winners: Ints) -> DitherPart:
        steps, dithers = _lattices(*self._source, self.positions, self._scales)
        cells = _cells(self._source, self.positions, self._means, self._noise, steps, dithers)
        return DitherPart(self.positions, self._levels, self._bulk, steps, dithers, cells)
