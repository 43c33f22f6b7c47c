"""Upper bounds of log(q/p): over everything, and on each cell of the uniform behind a candidate.

At a finite `sharpness` L, a cell's score is a soft maximum: at least log E[r^L | cell] / L. A sum
of such scores falls short of the true sum by more than t with probability at most exp(-L t), and
unlike a sum of maxima it does not drift further above the truth as a block grows wider.
"""

import math

import numpy as np

from codec.distributions.rows import (
    WINDOW_CELLS,
    Records,
    Row,
    is_gaussian,
    is_prior,
    log_shape,
    p_quantile,
)
from codec.shared.jit import Floats, jit
from codec.shared.philox import SMALLEST_UNIFORM
from codec.shared.quantiles import LAPLACE, LOGISTIC, UNIFORM

# The two outer cells reach far into the tails, so each is bounded in pieces.
_TAIL = 2.0 ** -np.array([53, 34, 24, 17, 13, 10, 8, 7])
_TAIL_PIECES = len(_TAIL)
_EDGES = np.concatenate([_TAIL, np.arange(1, WINDOW_CELLS) / WINDOW_CELLS, 1 - _TAIL[::-1]])
_TAIL_SHARES = np.diff(_EDGES[: _TAIL_PIECES + 1]) * WINDOW_CELLS
EDGE_COUNT = len(_EDGES)
_PEAK_SLACK = 1e-4


@jit
def _curvature(family: int, log_density: float) -> float:
    """Minus the second derivative of `log_shape`, from its value. It falls away from the mode."""
    if family == LOGISTIC:
        return 2.0 * math.exp(log_density)
    return 0.0 if family in (UNIFORM, LAPLACE) else 1.0


@jit
def _one_sided(row: Row, low: float, high: float, sharpness: float) -> tuple[float, float]:
    """The score of an interval without q's mode inside, and the larger of its end values."""
    q_low = log_shape(row.q_family, (low - row.mean) / row.scale)
    q_high = log_shape(row.q_family, (high - row.mean) / row.scale)
    p_low, p_high = log_shape(row.p_family, low), log_shape(row.p_family, high)
    q_most, p_least = max(q_low, q_high), min(p_low, p_high)
    left, right = q_low - p_low + row.offset, q_high - p_high + row.offset
    # log r lies under its chord plus bulge * t (1 - t), at a fraction t along the interval.
    bend = _curvature(row.q_family, q_most) / row.scale**2 - _curvature(row.p_family, p_least)
    bulge = 0.5 * max(bend, 0.0) * (high - low) ** 2
    rise, end = abs(right - left), max(left, right)
    crest = (bulge - rise) ** 2 / (4.0 * bulge) if bulge > rise else 0.0
    score = min(end + crest, q_most - p_least + row.offset)
    if sharpness < math.inf:
        # Hoeffding's lemma, around the chord's value at the centre of p's mass.
        tilt = p_high - p_low
        if abs(tilt) < 1:
            centre = 0.5 + tilt * (1 / 12 - tilt * tilt * (1 / 720))
        else:
            centre = -1.0 / math.expm1(-tilt) - 1.0 / tilt
        average = left + centre * (right - left) + bulge / 4
        score = min(score, average + sharpness * (rise + crest) ** 2 / 8)
    return score, end


@jit
def _piece(row: Row, start: float, stop: float, sharpness: float) -> float:
    low, high = max(start, row.low), min(stop, row.high)
    if low > high:
        return -math.inf
    if low < row.mean < high:
        below = _one_sided(row, low, row.mean, math.inf)[0]
        return max(below, _one_sided(row, row.mean, high, math.inf)[0])
    return _one_sided(row, low, high, sharpness if (low, high) == (start, stop) else math.inf)[0]


@jit
def _soft_add(total: float, score: float, share: float, sharpness: float) -> float:
    """The soft maximum of what `total` covers and of a further `share` of the cell."""
    if sharpness == math.inf or score == -math.inf:
        return max(total, score)
    score += math.log(share) / sharpness
    return max(total, score) + math.log1p(math.exp(-sharpness * abs(total - score))) / sharpness


@jit
def same_candidates(row: Row, other: Row) -> bool:
    """Whether two rows have the same `cell_edges`."""
    masses = row.p_below == other.p_below and row.p_above == other.p_above
    windows = row.parts == other.parts and row.window == other.window
    return bool(
        row.p_family == other.p_family and row.p_mass == other.p_mass and masses and windows
    )


@jit
def cell_edges(row: Row, edges: Floats) -> None:
    start = row.window / WINDOW_CELLS
    for i, along in enumerate(_EDGES):
        beyond = row.parts - 1 - start + (1.0 - along)
        edges[i] = p_quantile(row, (start + along) / row.parts, beyond / row.parts)


@jit
def continuous_scores(row: Row, edges: Floats, sharpness: float, scores: Floats) -> None:
    """Fill 64 scores, or 256 with each repeated."""
    if row.parts > 1:
        sharpness = math.inf  # A window's cell may hold p's kink, where the centre is not known.
    repeats = len(scores) // WINDOW_CELLS
    for cell in range(WINDOW_CELLS):
        if 0 < cell < WINDOW_CELLS - 1:
            edge = cell + _TAIL_PIECES - 1
            score = _piece(row, edges[edge], edges[edge + 1], sharpness)
        else:
            score = -math.inf
            for depth in range(_TAIL_PIECES):
                edge = EDGE_COUNT - 2 - depth if cell else depth
                piece = _piece(row, edges[edge], edges[edge + 1], sharpness)
                score = _soft_add(score, piece, _TAIL_SHARES[depth], sharpness)
        for repeat in range(repeats):
            scores[(cell + row.window) % WINDOW_CELLS * repeats + repeat] = score


@jit
def class_scores(row: Row, class_data: Floats, sharpness: float, scores: Floats) -> None:
    cells, totals = len(scores), row.p_at + row.classes
    whole = class_data[totals + row.classes - 1]
    scores[:] = -math.inf
    start = 0.0
    for chosen in range(row.classes):
        stop = class_data[totals + chosen] / whole * cells
        if class_data[row.p_at + chosen] > -math.inf:
            log_ratio = class_data[row.q_at + chosen] - class_data[row.p_at + chosen]
            for cell in range(int(start), min(math.ceil(stop), cells)):
                share = max(min(stop, cell + 1) - max(start, cell), SMALLEST_UNIFORM)
                scores[cell] = _soft_add(scores[cell], log_ratio, share, sharpness)
        start = stop


@jit
def _has_bounded_tail(row: Row, side: float) -> bool:
    if math.isfinite(row.high if side > 0 else row.low):
        return True
    q_light = row.q_family not in (LAPLACE, LOGISTIC)
    p_light = row.p_family not in (LAPLACE, LOGISTIC)
    if q_light != p_light:
        return q_light
    return bool(row.scale < 1 or (row.scale == 1 and (not q_light or side * row.mean <= 0)))


@jit
def log_peak(row: Row, class_data: Floats) -> float:
    """log sup q/p, rounded up by at most 1e-4; infinite where the ratio is unbounded."""
    if row.classes:
        peak = 0.0
        for chosen in range(row.classes):
            if class_data[row.q_at + chosen] > -math.inf:
                peak = max(peak, class_data[row.q_at + chosen] - class_data[row.p_at + chosen])
        return peak
    if is_prior(row):
        return 0.0
    if not (_has_bounded_tail(row, -1.0) and _has_bounded_tail(row, 1.0)):
        return math.inf
    if is_gaussian(row):
        return float(row.offset + 0.5 * row.mean**2 / ((1.0 - row.scale) * (1.0 + row.scale)))
    # Branch and bound, over every value that a candidate takes or that q has mass at.
    low = min(p_quantile(row, SMALLEST_UNIFORM, 1.0), row.mean - 40 * row.scale)
    high = max(p_quantile(row, 1.0, SMALLEST_UNIFORM), row.mean + 40 * row.scale)
    low, high = max(low, row.low), min(high, row.high)
    if low > high:
        return math.inf
    mode = min(max(row.mean, low), high)
    pending, reached, peak = [(low, mode), (mode, high)], -math.inf, 0.0
    while pending:
        start, stop = pending.pop()
        score, end = _one_sided(row, start, stop, math.inf)
        reached, middle = max(reached, end), 0.5 * (start + stop)
        if score > reached + _PEAK_SLACK and start < middle < stop and reached < 700:
            pending.append((start, middle))
            pending.append((middle, stop))
        else:
            peak = max(peak, score)
    return peak


@jit
def log_peaks(records: Records, class_data: Floats) -> Floats:
    peaks = np.empty(len(records))
    for i in range(len(records)):
        peaks[i] = log_peak(records[i], class_data)
    return peaks
