"""Scores in float64 the candidates that a scan lets through, and keeps each block's best."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from codec.distributions.rows import (
    Records,
    candidate_value,
    class_log_ratio,
    continuous_log_ratio,
)
from codec.rcc.class_sift import sift_classes
from codec.rcc.noise import (
    MRC,
    REJECTION,
    last_arrival,
    noise_uniform,
    sorted_bonus,
    unsorted_bonus,
)
from codec.rcc.tables import Tables, noise_cell_bonus
from codec.shared.jit import Floats, Ints, jit
from codec.shared.philox import candidate_uniform, flat_candidate_uniforms, top_byte
from codec.shared.quantiles import NORMAL, normal_quantile, normal_quantiles

State = Any  # A block's record, as `search` keeps it.
_CHUNK = 256  # Coordinates scored together: enough for vector loops, and few are scored in vain.
# The middle and half-width of each top byte's cell of a standard normal, but for the outer two.
_EDGES = np.array([NormalDist().inv_cdf(min(max(byte, 1), 255) / 256) for byte in range(257)])
_MIDDLES, _RADII = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES) / 2 + 1e-9
_WIDEST_SIFT = 512  # A wider block adds up so many cells' slack that a sift stops little.


@jit
def _counters(
    states: Records, records: Records, contenders: Ints, chunk: Ints
) -> tuple[Ints, Ints, Ints]:
    """Key, position and index, for each coordinate of the contenders that `chunk` lists."""
    size = at = 0
    for i in chunk:
        size += states[contenders[i, 0]].width
    counters = np.empty((3, size), np.int64)
    for i in chunk:
        state = states[contenders[i, 0]]
        key, index, first, width = state.key, contenders[i, 1], state.first, state.width
        for j in range(width):
            counters[0, np.uint64(at + j)], counters[2, np.uint64(at + j)] = key, index
            counters[1, np.uint64(at + j)] = records[np.uint64(first + j)].position
        at += width
    return counters[0], counters[1], counters[2]


@jit
def _sift(
    states: Records, records: Records, contenders: Ints, chunk: Ints, bonuses: Floats
) -> Ints:
    """Drop contenders among normals by a hard bound, which needs low bits only in the tails."""
    keys, positions, indices = _counters(states, records, contenders, chunk)
    step, tops = states[0].step, np.empty(len(keys), np.int64)
    for at in range(len(keys)):
        tops[at] = top_byte(keys[at], step, positions[at], indices[at])
    at = kept = 0
    for i in chunk:
        state, bound = states[contenders[i, 0]], bonuses[i] + 1e-9
        for number in range(state.first, state.first + state.width):
            row, top = records[np.uint64(number)], np.uint64(tops[at])
            z, radius = _MIDDLES[top], _RADII[top]
            if radius < 1e-8:
                u = candidate_uniform(keys[at], step, positions[at], indices[at])
                z = normal_quantile(u, 1.0 - u)
            x = (z - row.mean) / row.scale
            slope = abs(z - x / row.scale)
            bound += row.offset + 0.5 * (z * z - x * x) + radius * (slope + 0.5 * radius)
            at += 1
        if bound >= max(state.best, state.floor):
            chunk[kept], kept = i, kept + 1
    return chunk[:kept]


@jit
def _log_ratios(
    states: Records, records: Records, class_data: Floats, contenders: Ints, chunk: Ints
) -> Floats:
    keys, positions, indices = _counters(states, records, contenders, chunk)
    uniforms = flat_candidate_uniforms(keys, states[0].step, positions, indices)
    normal = records[states[contenders[chunk[0], 0]].first].p_family == NORMAL
    normals = normal_quantiles(uniforms) if normal else uniforms
    totals, at = np.empty(len(chunk)), 0
    for place, i in enumerate(chunk):
        state, total = states[contenders[i, 0]], 0.0
        for number in range(state.first, state.first + state.width):
            row = records[number]
            if normal and row.p_family == NORMAL and row.parts == 1:
                total += continuous_log_ratio(row, normals[at])
            elif row.classes:
                total += class_log_ratio(row, class_data, uniforms[at])
            else:
                total += continuous_log_ratio(row, candidate_value(row, uniforms[at]))
            at += 1
        totals[place] = total
    return totals


@jit
def _offer(
    rule: int, state: State, marks: Floats, index: int, log_ratio: float, bonus: float
) -> None:
    """`bonus` is exact for unsorted noise, and a bound for sorted."""
    if rule == REJECTION:
        if log_ratio + bonus >= 0 and (state.best < 0 or index < state.winner):
            state.best, state.winner = 0.0, index
    elif log_ratio + bonus >= state.best:
        if rule < MRC:
            clock = (state.key, state.step, state.name)
            arrival = last_arrival(clock, marks, index + 1, math.inf)[1]
            bonus = sorted_bonus(arrival, state.limit, state.horizon)
        score = log_ratio + bonus
        if score > state.best or (score == state.best and index < state.winner):
            state.best, state.winner = score, index


@jit
def rescore(
    rule: int,
    states: Records,
    marks: Floats,
    records: Records,
    class_data: Floats,
    tables: Tables,
    contenders: Ints,
    share: int,
    shares: int,
) -> None:
    """Score each block's most promising contender, then every other that could still beat it.

    Threads take one `share` each of the blocks.
    """
    count, cells = len(contenders), tables.entries.shape[1]
    bounds, bonuses = np.full(count, math.nan), np.empty(count)
    for i in range(count):
        block, index = contenders[i, 0], contenders[i, 1]
        if shares > 1 and block % shares != share:
            continue
        state = states[block]
        bounds[i] = state.base + state.unit * contenders[i, 2]
        if rule < MRC:
            bonuses[i] = state.bonuses[math.frexp(index)[1]]
        else:
            u = noise_uniform((state.key, state.step, state.name), index)
            bounds[i] -= noise_cell_bonus(rule, int(u * cells), cells, state.limit, state.peak)
            bonuses[i] = unsorted_bonus(rule, u, state.limit, state.peak)
        bounds[i] += bonuses[i]
    if len(class_data):
        sift_classes(states, records, class_data, tables, contenders, bounds)

    queue = np.full(len(states) + count, -1)
    for i in range(count):
        if not math.isnan(bounds[i]):
            block, queue[len(states) + i] = contenders[i, 0], i
            if queue[block] < 0 or bounds[i] > bounds[queue[block]]:
                queue[block] = i

    chunk, waiting, size, sifting = np.empty(_CHUNK, np.int64), 0, 0, True
    for place, i in enumerate(queue):
        if i >= 0:
            state = states[contenders[i, 0]]
            late = rule == REJECTION and state.best >= 0 and contenders[i, 1] >= state.winner
            if bounds[i] >= max(state.best, state.floor) and not late:
                chunk[waiting], waiting, size = i, waiting + 1, size + state.width
                sifting &= state.gaussian == 1 and state.width <= _WIDEST_SIFT
                bounds[i] = math.nan  # So that a leader is not scored twice.
        if waiting and (size >= _CHUNK or place in (len(states) - 1, len(queue) - 1)):
            left = chunk[:waiting]
            left = _sift(states, records, contenders, left, bonuses) if sifting else left
            if len(left):
                totals = _log_ratios(states, records, class_data, contenders, left)
                for j in range(len(left)):
                    block, index = contenders[left[j], 0], contenders[left[j], 1]
                    _offer(rule, states[block], marks[block], index, totals[j], bonuses[left[j]])
            waiting, size, sifting = 0, 0, True
