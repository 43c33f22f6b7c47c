"""Hybrid coding (Theis and Yosri, 2022): a lattice finds q, and a short race picks the dither.

Where q fits a window 1/M wide in u = p.cdf(z), each candidate v names the one point (cell + v) / M
in that window. So the search is M times shorter, and the cell costs log2 M bits. Here M is `parts`.
"""

from dataclasses import dataclass

import numpy as np

from codec._search import coverings, restricted
from codec.distributions.moments import profile
from codec.distributions.rows import WINDOW_CELLS, Rows
from codec.format.fields import Field, cheapest_field_below
from codec.format.models import uniform_model
from codec.format.payload import Reader, Writer
from codec.rcc.methods import index
from codec.rcc.methods.index import RacePart, RacePlan
from codec.rcc.planning import fits
from codec.rcc.planning.cuts import plan_blocks
from codec.rcc.planning.plans import Context, Job, Outline, Plan, Workers
from codec.util.types import Floats, Ints, Shape

_BUDGET = 2.0**12  # Candidates per coordinate. Past this, longer blocks save very little.

_LEVEL = "a hybrid lattice's size"
_LEVELS = range(8 * 32 + 1)  # Eight to an octave, from M = 1 to 2^32.
_ROUNDING_OF_U = 1e-15
_DEEPEST_DROP = 8 * 16
_CUTS_PER_BLOCK = 8  # A block can hold this many windows that each cut all they may.


def _parts(levels: Ints) -> Ints:
    return (8 + levels % 8) << levels // 8 >> 3


def _raw_bits(levels: Ints) -> Ints:
    """M is a number under 16 times 2 to this power."""
    return np.maximum(levels // 8 - 3, 0)


def windowed(rows: Rows, shape: Shape, tolerance: float) -> tuple[Field, Rows]:
    """Choose M for each row, and restrict the rows to their windows."""
    low, high = coverings(rows.records, tolerance / _CUTS_PER_BLOCK).T
    # One cell of a window is spare, as it must start on a cell.
    most = (1 - 1 / WINDOW_CELLS) / (high - low + _ROUNDING_OF_U)
    levels = np.searchsorted(_parts(np.array(_LEVELS)), np.maximum(most, 1), side="right") - 1
    levels[levels < 8] = 0
    positions, bits_per_level = rows.records["position"], fits.HYBRID.bits_per_octave / 8
    field = cheapest_field_below(levels, shape, positions, bits_per_level, _DEEPEST_DROP)
    parts = _parts(field.values)
    cells = parts * WINDOW_CELLS
    windows = np.rint((low + high) / 2 * cells - WINDOW_CELLS / 2).astype(np.int64)
    records = restricted(rows.records, parts, np.clip(windows, 0, cells - WINDOW_CELLS))
    return field, Rows(records, rows.class_data)


@dataclass(frozen=True)
class HybridPart:
    method = "hybrid"
    levels: Field
    race: RacePart
    cells: Ints

    @property
    def positions(self) -> Ints:
        return self.race.positions

    @property
    def outline(self) -> Outline:
        return self.race.outline

    def write(self, writer: Writer) -> None:
        self.levels.write(writer, _LEVEL)
        self.race.write(writer)
        raw_bits = _raw_bits(self.levels.values)
        sizes = _parts(self.levels.values) >> raw_bits
        tops, rests = divmod(self.cells, 1 << raw_bits)
        for size in np.unique(sizes[sizes > 1]).tolist():
            writer.write_symbols(tops[sizes == size], uniform_model(size))
        writer.raw.write_array(rests, raw_bits)

    @classmethod
    def read(cls, reader: Reader, context: Context, positions: Ints) -> "HybridPart":
        levels = Field.read(reader, context.shape, positions, _LEVELS, _LEVEL)
        reader.charge("scales")
        race = RacePart.read("pfr", reader, context, positions)
        raw_bits = _raw_bits(levels.values)
        sizes, tops = _parts(levels.values) >> raw_bits, np.zeros(len(positions), np.int64)
        for size in np.unique(sizes[sizes > 1]).tolist():
            members = sizes == size
            tops[members] = reader.read_symbols(int(members.sum()), uniform_model(size))
        cells = (tops << raw_bits) + reader.raw.read_array(raw_bits)
        reader.charge("cells")
        return cls(levels, race, cells)

    def values(self, context: Context) -> Floats:
        v, parts = self.race.uniforms(context.source), _parts(self.levels.values)
        u, complements = (self.cells + v) / parts, (parts - 1 - self.cells + (1 - v)) / parts
        return context.p.quantiles(u, complements, context.shape, self.positions)


@dataclass(frozen=True)
class HybridPlan(RacePlan):
    levels: Field
    lattice_bits: float  # What `bits` has for the levels and the cells.

    def expected_bits(self) -> float:
        return self.lattice_bits + super().expected_bits()

    def finish(self, winners: Ints, workers: Workers) -> HybridPart:
        race = RacePart.of(self.method, self.positions, self.blocks, winners, self.races.limits)
        first, wrap = np.divmod(self.rows.records["window"], WINDOW_CELLS)
        cells = first + (race.uniforms(self.source) < wrap / WINDOW_CELLS)
        return HybridPart(self.levels, race, cells)


def plan(job: Job, positions: Ints) -> list[Plan]:
    tolerance, goal = job.settings.block_tolerance, index.goal_of(job.settings, bounded=False)
    levels, rows = windowed(job.pair.rows.take(positions), job.pair.shape, tolerance)
    profiles = profile(*rows, tolerance)
    index.require_reach(job, rows, profiles, goal)
    budget = _BUDGET * index.effort_factor(job.settings.effort)
    blocks, bits = plan_blocks(profiles, goal, 1.0, budget, job.settings.widest_block, job.source)
    header, cells = levels.header_bits(), float(np.log2(_parts(levels.values)).sum())
    own = levels.bits() - header + job.settings.header_price(header) + cells
    return [HybridPlan("hybrid", rows, profiles, goal, job.source, blocks, bits + own, levels, own)]
