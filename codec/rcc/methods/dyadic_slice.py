"""The dyadic slice: an exact sample of any continuous q, for a few bits over the KL.

Draw a point uniformly under q's density. Send the largest dyadic interval around it that lies under
the density at the point's height; in there the point is uniform, so the decoder draws it.
"""

import math
from dataclasses import dataclass

import numpy as np

from codec._search import MAX_SLICE_LEVEL, draw_slices
from codec.distributions.pair import Pair
from codec.errors import DecodeError
from codec.format.columns import read_column, write_column
from codec.format.lattice import Bulk, fit_bulk, read_cells, write_cells
from codec.format.payload import Reader, Writer
from codec.rcc.planning import fits
from codec.rcc.planning.plans import Context, ExactPlan, Job, Outline, Plan, Workers
from codec.shared.philox import SLICE, Source, uniform_pairs
from codec.util.types import Floats, Ints

_LOWEST, _LEVEL = "a slice's lowest level", "a slice's level"


@dataclass(frozen=True)
class SlicePart:
    method = "slice"
    outline = Outline()
    positions: Ints
    levels: Ints  # An interval of level l has width 2^-l.
    bulk: Bulk
    cells: Ints

    def write(self, writer: Writer) -> None:
        lowest = int(self.levels.min())
        writer.write_signed(lowest, _LOWEST, 2)
        if len(self.levels) > 1:
            write_column(writer, self.levels - lowest, _LEVEL)
        halves = np.full(len(self.cells), 0.5)
        write_cells(writer, self.cells, np.ldexp(1.0, -self.levels), halves, self.bulk)

    @classmethod
    def read(cls, reader: Reader, context: Context, positions: Ints) -> "SlicePart":
        count, lowest = len(positions), reader.read_signed(_LOWEST, 2)
        if abs(lowest) > MAX_SLICE_LEVEL:
            raise DecodeError("a slice's level is out of range")
        levels = np.full(count, lowest)
        if count > 1:
            levels += read_column(reader, count, MAX_SLICE_LEVEL - lowest, _LEVEL)
        reader.charge("scales")
        bulk, cells = read_cells(reader, np.ldexp(1.0, -levels), np.full(count, 0.5))
        reader.charge("cells")
        return cls(positions, levels, bulk, cells)

    def values(self, context: Context) -> Floats:
        u = uniform_pairs(*context.source, SLICE, self.positions, 0)[0]
        return np.asarray(np.ldexp(self.cells + u, -self.levels))


class SlicePlan(ExactPlan):
    def __init__(self, pair: Pair, positions: Ints, source: Source) -> None:
        self.positions, self._source = positions, source
        self._records = records = pair.rows.records[positions]
        widths = records["high"] - records["low"]
        spreads = np.minimum(records["scale"], widths / fits.SLICE.scales_in_support)
        centres = np.clip(records["mean"], records["low"] + spreads, records["high"] - spreads)
        self._bulk, cell_bits = fit_bulk(centres, spreads, fits.SLICE.usual_width * spreads)
        level_variance = np.log2(spreads).var() + fits.SLICE.level_variance
        level_bits = math.log2(2 * math.pi * math.e * level_variance) / 2
        self.bits = fits.SLICE.part_bits + cell_bits + len(positions) * level_bits

    def finish(self, winners: Ints, workers: Workers) -> SlicePart:
        levels, cells = draw_slices(*self._source, self._records).T.copy()
        return SlicePart(self.positions, levels, self._bulk, cells)


def plan(job: Job, positions: Ints) -> list[Plan]:
    return [SlicePlan(job.pair, positions, job.source)]
