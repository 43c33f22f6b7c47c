"""The byte tables that a scan adds up, and the scale that turns their sums back into nats."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from codec.distributions.envelope import (
    EDGE_COUNT,
    cell_edges,
    class_scores,
    continuous_scores,
    same_candidates,
)
from codec.distributions.rows import Records
from codec.rcc.noise import MRC, unsorted_bonus
from codec.rcc.races import Races
from codec.shared.jit import Floats, Ints, jit
from codec.shared.philox import MAX_POSITIONS, SMALLEST_UNIFORM

# The chance, for a block with soft tables, that some candidate's true score exceeds its bound.
MISS_PROBABILITY = 1e-9
_SHARPNESSES = (math.inf, 24.0, 6.0)
_DEPTH = 40.0  # Nats under its top at which a table is floored, to keep its resolution.
_MAX_SCORE = 2**30
_FEW_CLASSES = 16  # Up to here 64 cells serve, and they scan faster than 256.

Bytes = NDArray[np.uint8]


class Tables(NamedTuple):
    """Block b has the rows from bounds[b] to bounds[b + 1], in order of shift.

    A candidate's score is the sum of entries[row, its cell] << shifts[row], and its log(q/p), plus
    its noise where that is unsorted, is at most bases[b] + units[b] * score.
    """

    entries: Bytes
    positions: NDArray[np.uint32]
    shifts: Bytes
    bounds: Ints
    bases: Floats
    units: Floats
    ceilings: Floats  # The bound at the highest score.


@jit
def noise_cell_bonus(rule: int, cell: int, cells: int, candidates: int, peak: float) -> float:
    return unsorted_bonus(rule, (cell + 1) / cells - SMALLEST_UNIFORM, candidates, peak)


@jit
def _quantise(
    scores: Floats, sharpness: float, unit: float, entries: Bytes
) -> tuple[int, float, float, float]:
    """Fill one table. Returns its shift, and the bound at entry 0, on average and at the top."""
    top, bottom = -math.inf, math.inf
    for score in scores:
        top, bottom = max(top, score), min(bottom, score)
    if top == -math.inf:
        top = 0.0  # No candidate falls where q has mass, so any bound holds.
    bottom = max(bottom, top - _DEPTH)
    shift = 0
    while top - bottom > 255 * unit * (1 << shift):
        shift += 1
    step = unit * (1 << shift)
    total, mean_error, worst_error = 0, 0.0, -0.5
    for cell in range(len(scores)):
        level = (max(scores[cell], bottom) - bottom) * (1 / step)
        entry = int(level + 0.5)
        entries[cell] = entry
        total += entry
        mean_error += (level - entry) / len(scores)
        worst_error = max(worst_error, level - entry)
    # Cells are equally likely, so Hoeffding's lemma covers the rounding as it covers the cells.
    base = bottom + step * min(worst_error, mean_error + sharpness * step / 8)
    return shift, base, base + step * total / len(scores), base + (top - bottom) + step / 2


@jit
def _fill_block(
    records: Records,
    class_data: Floats,
    noise: Floats,
    sharpness: float,
    unit: float,
    edges: Floats,
    entries: Bytes,
    shifts: Bytes,
) -> tuple[float, float, float, int]:
    """Sums over the block's tables: the three bounds of `_quantise`, and the highest score."""
    scores = np.empty(entries.shape[1])
    base = typical = ceiling = 0.0
    highest = 0
    for i in range(len(entries)):
        if i == len(records):
            row_sharpness, scores = math.inf, noise
        elif records[i].classes:
            row_sharpness = sharpness
            class_scores(records[i], class_data, sharpness, scores)
        else:
            row_sharpness = sharpness
            if i and not same_candidates(records[i], records[i - 1]):
                cell_edges(records[i], edges)
            continuous_scores(records[i], edges, sharpness, scores)
        shift, low, middle, top = _quantise(scores, row_sharpness, unit, entries[i])
        shifts[i] = shift
        # Summing in another order than the rescoring does moves the last digits.
        slack = 1e-12 * abs(low) + 1e-10
        base, typical, ceiling = base + low + slack, typical + middle, ceiling + top + slack
        highest += 255 << shift
    return base, typical, ceiling, highest


@jit
def _build(
    rule: int,
    records: Records,
    class_data: Floats,
    bounds: Ints,
    limits: Ints,
    peaks: Floats,
    out: Any,
) -> None:
    cells, extra = out.entries.shape[1], int(rule >= MRC)
    noise, edges, edges_row = np.empty(cells), np.empty(EDGE_COUNT), -1
    for block in range(len(limits)):
        if limits[block] == 1:
            continue
        first, width = bounds[block], bounds[block + 1] - bounds[block]
        members = records[first : first + width]
        for cell in range(cells * extra):
            noise[cell] = noise_cell_bonus(rule, cell, cells, limits[block], peaks[block])
        rarity = math.log(limits[block] / MISS_PROBABILITY)
        # Soft tables pay for their margin only in a block that is wide, or searched for long.
        long_search = min(limits[block], math.exp(min(peaks[block], 40.0))) >= 2**15
        trials = len(_SHARPNESSES) if width >= 64 or (long_search and width >= 4) else 1
        entries, shifts = (
            np.empty((width + extra, cells), np.uint8),
            np.empty(width + extra, np.uint8),
        )
        best, trial, coarsening = math.inf, 0, 1.0
        while trial < trials:
            sharpness = _SHARPNESSES[trial]
            # Rounding to this unit loosens the block's bound by about a tenth of a nat.
            unit = coarsening * max(0.2 / width, math.sqrt(0.8 / (sharpness * width)))
            if not members[0].classes:
                if edges_row < 0 or not same_candidates(members[0], records[edges_row]):
                    cell_edges(members[0], edges)
                edges_row = first + width - 1
            base, typical, ceiling, highest = _fill_block(
                members, class_data, noise, sharpness, unit, edges, entries, shifts
            )
            if highest > _MAX_SCORE:
                coarsening *= 2 * highest / _MAX_SCORE
                continue
            margin = rarity / sharpness
            if trial and typical + margin >= best:
                break
            best, trial = typical + margin, trial + 1
            out.bases[block], out.ceilings[block] = base + margin, ceiling + margin
            out.units[block] = unit
            _store(members, entries, shifts, out, out.bounds[block])


@jit
def _store(records: Records, entries: Bytes, shifts: Bytes, out: Any, at: int) -> None:
    """Copy a block's tables out, sorted by shift."""
    left, shift = len(shifts), 0
    while left:
        for i in range(len(shifts)):
            if shifts[i] == shift:
                for cell in range(entries.shape[1]):
                    out.entries[at, cell] = entries[i, cell]
                noise_position = MAX_POSITIONS + records[0].position
                out.positions[at] = records[i].position if i < len(records) else noise_position
                out.shifts[at] = shift
                at, left = at + 1, left - 1
        shift += 1


def build_tables(races: Races) -> Tables:
    bounds = races.bounds + np.arange(len(races) + 1) * (races.rule >= MRC)
    cells = 256 if races.rows.records["classes"].max() > _FEW_CLASSES else 64
    rows = int(bounds[-1])
    tables = Tables(
        np.zeros((rows, cells), np.uint8),
        np.zeros(rows, np.uint32),
        np.zeros(rows, np.uint8),
        bounds,
        *np.ones((3, len(races))),
    )
    _build(races.rule, *races.rows, races.bounds, races.limits, races.peaks, tables)
    return tables
