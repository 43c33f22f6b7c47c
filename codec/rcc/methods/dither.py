"""Layered dithered quantisation: an exact sample of a normal q, in linear time.

A uniform error of random width 2 s sqrt(chi2_3) is exactly N(0, s^2). Both ends draw the width and
a dither; the message has the lattice cell, and s rounded down to a grid. The encoder adds the
variance that the rounding lost.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from codec._native import dither_cells, dither_lattices, exp_each
from codec.distributions.pair import Pair
from codec.format.fields import FRACTION_BITS, Field, cheapest_field_below, long_axes
from codec.format.lattice import TYPICAL_STEP, Bulk, fit_bulk, read_cells, write_cells
from codec.format.payload import Reader, Writer
from codec.rcc.planning import fits
from codec.rcc.planning.plans import Context, ExactPlan, Job, Outline, Plan, Workers
from codec.shared.elementary import LN2
from codec.shared.philox import Source
from codec.util.types import Floats, Ints, Shape

_LEVEL = "a dither's scale"
_LEVELS_PER_OCTAVE = 64
_LEVELS = range(-128 * _LEVELS_PER_OCTAVE, 128 * _LEVELS_PER_OCTAVE + 1)
# A point within this many scales of zero is within 2^61 of the smallest steps.
_FARTHEST_POINT = 2.0**42
_FARTHEST_NOISE = 9  # In scales. No normal that a float64 uniform gives lies further out.


def _level_scales(levels: Field) -> Floats:
    """A scale for each coordinate, or one for them all."""
    return exp_each(np.multiply(levels.compact_values, levels.unit * LN2 / _LEVELS_PER_OCTAVE))


@dataclass(frozen=True)
class DitherPart:
    method = "dither"
    outline = Outline()
    positions: Ints
    levels: Field
    bulk: Bulk
    steps: Floats
    dithers: Floats
    cells: Ints

    def write(self, writer: Writer) -> None:
        self.levels.write(writer, _LEVEL)
        write_cells(writer, self.cells, self.steps, self.dithers, self.bulk)

    @classmethod
    def read(cls, reader: Reader, context: Context, positions: Ints) -> "DitherPart":
        levels = Field.read(reader, context.shape, positions, _LEVELS, _LEVEL, fractions=True)
        reader.charge("scales")
        steps, dithers = dither_lattices(*context.source, positions, _level_scales(levels))
        bulk, cells = read_cells(reader, steps, dithers)
        reader.charge("cells")
        return cls(positions, levels, bulk, steps, dithers, cells)

    def values(self, context: Context) -> Floats:
        values = self.cells + self.dithers
        values *= self.steps
        return values


@dataclass(frozen=True)
class _Coding:
    """q, split into a dither's error of these `scales` and the `noise` that the encoder adds."""

    levels: Field
    scales: Floats
    noise: Floats
    bulk: Bulk
    bits: float

    @classmethod
    def at(cls, levels: Field, means: Floats, wanted_scales: Floats) -> "_Coding":
        scales = _level_scales(levels)
        noise = wanted_scales - scales
        noise *= wanted_scales + scales
        np.sqrt(np.maximum(noise, 0, out=noise), out=noise)
        bulk, cell_bits = fit_bulk(means, noise, TYPICAL_STEP * scales)
        return cls(levels, scales, noise, bulk, levels.bits() + cell_bits)


def _rounded_down(levels: Floats, fraction_bits: int = 0) -> Ints:
    # A scale on the grid stays there, though its logarithm be a few ulps short.
    return np.floor((levels + 1e-11) * 2.0**fraction_bits).astype(np.int64)


def _whole_levels(
    levels: Floats, means: Floats, scales: Floats, shape: Shape, positions: Ints
) -> Field:
    size, whole = len(positions), _rounded_down(levels)
    if len(whole) == 1 and size >= fits.DITHER.fewest_for_fractions:
        return Field.constant(int(whole[0]), shape, size)
    room = _FARTHEST_POINT / (np.abs(means / scales).max() + _FARTHEST_NOISE)
    deepest_drop = math.log2(room) * _LEVELS_PER_OCTAVE - 1
    whole = whole if len(whole) == size else whole.repeat(size)
    return cheapest_field_below(whole, shape, positions, 1 / _LEVELS_PER_OCTAVE, deepest_drop)


def _best_fractions(finest: _Coding) -> Field:
    """Keep as many bits of the levels' fractions as pay for themselves."""
    levels = finest.levels
    mean_level = float(levels.entries.mean()) * levels.unit
    variance = (finest.bulk.scale / 2 ** (mean_level / _LEVELS_PER_OCTAVE)) ** 2

    def penalty(mean_drop: float, _: float) -> float:
        ratio = math.sqrt(variance + 2 * LN2 * mean_drop / _LEVELS_PER_OCTAVE)
        return len(levels.values) * math.log2(fits.DITHER.cells_squared(ratio)) / 2

    return levels.cheapest_grid(levels.compact_values, FRACTION_BITS + 1, penalty)[1]


def _with_usual_level(exact: Floats, whole: Field) -> Ints | None:
    """Fine levels in which those near the median share one, if most are near it but not all."""
    sample = np.sort(exact[:: len(exact) // fits.DITHER.fewest_for_fractions])
    usual = np.abs(exact - sample[len(sample) // 2]) <= fits.DITHER.near_levels
    if not len(exact) / 2 < np.count_nonzero(usual) < len(exact):
        return None
    shared = _rounded_down(exact[usual].min(keepdims=True), FRACTION_BITS)
    others = whole.values if whole.varying else _rounded_down(exact)
    return np.where(usual, shared, others << FRACTION_BITS)


def _level_options(means: Floats, scales: Floats, shape: Shape, positions: Ints) -> Iterator[Field]:
    """Fields of levels that are worth an estimate. `scales` has one entry where all are the same.

    A whole level can lose 2% of the variance, which costs a low-rate coordinate 0.15 bits. So a
    level that many coordinates share gets a fraction.
    """

    def with_fractions(fine: Ints, varying: Sequence[int]) -> Field:
        finest = Field.below(fine, shape, positions, varying, -FRACTION_BITS)
        if not (finest.entries & (1 << FRACTION_BITS) - 1).any():
            return finest.coarsened(FRACTION_BITS)
        return _best_fractions(_Coding.at(finest, means, scales))

    exact, fewest = _LEVELS_PER_OCTAVE * np.log2(scales), fits.DITHER.fewest_for_fractions
    whole = _whole_levels(exact, means, scales, shape, positions)
    if len(positions) >= fewest * len(whole.entries):
        yield with_fractions(_rounded_down(exact, FRACTION_BITS), whole.varying)
    else:
        yield whole
    if len(exact) >= fewest and (fine := _with_usual_level(exact, whole)) is not None:
        yield with_fractions(fine, long_axes(shape))


class DitherPlan(ExactPlan):
    def __init__(self, pair: Pair, positions: Ints, source: Source) -> None:
        self.positions, self._source = positions, source
        means, scales = pair.normals_at(positions)
        options = _level_options(means, scales, pair.shape, positions)
        codings = (_Coding.at(levels, means, scales) for levels in options)
        self._means, self._coding = means, min(codings, key=lambda coding: coding.bits)
        self.bits = self._coding.bits
        self.header_bits = self._coding.levels.header_bits() + self._coding.bulk.bits()

    def finish(self, winners: Ints, workers: Workers) -> DitherPart:
        coding, positions = self._coding, self.positions
        steps, dithers = dither_lattices(*self._source, positions, coding.scales)
        cells = dither_cells(*self._source, positions, self._means, coding.noise, steps, dithers)
        return DitherPart(positions, coding.levels, coding.bulk, steps, dithers, cells)


def plan(job: Job, positions: Ints) -> list[Plan]:
    own = DitherPlan(job.pair, positions, job.source)
    own.bits += job.settings.header_price(own.header_bits) - own.header_bits
    return [own]
