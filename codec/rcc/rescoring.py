"""Scores in float64 the candidates that a scan lets through, and keeps each block's best."""

import math
from typing import Any

import numpy as np

from codec.distributions.rows import (
    Records,
    candidate_value,
    class_log_ratio,
    continuous_log_ratio,
)
from codec.rcc.noise import (
    MRC,
    REJECTION,
    last_arrival,
    noise_uniform,
    sorted_bonus,
    unsorted_bonus,
)
from codec.rcc.tables import noise_cell_bonus
from codec.shared.jit import Floats, Ints, jit
from codec.shared.philox import flat_candidate_uniforms
from codec.shared.quantiles import NORMAL, normal_quantiles

State = Any  # A block's record, as `search` keeps it.
_CHUNK = 256  # Coordinates scored together: enough for vector loops, and few are scored in vain.


@jit
def _log_ratios(
    states: Records, records: Records, class_data: Floats, contenders: Ints, chunk: Ints, size: int
) -> Floats:
    """log(q/p) of the contenders that `chunk` lists, which have `size` coordinates in all."""
    keys, positions = np.empty(size, np.int64), np.empty(size, np.int64)
    indices, at = np.empty(size, np.int64), 0
    for i in chunk:
        state = states[contenders[i, 0]]
        key, index = state.key, contenders[i, 1]
        for row in range(state.first, state.first + state.width):
            keys[at], positions[at], indices[at] = key, records[row].position, index
            at += 1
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
    cells: int,
    contenders: Ints,
    share: int,
    shares: int,
) -> None:
    """Score each block's most promising contender, then every other that could still beat it.

    Threads take one `share` each of the blocks.
    """
    count = len(contenders)
    bounds, bonuses = np.empty(count), np.empty(count)
    queue = np.full(len(states) + count, -1)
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
        if queue[block] < 0 or bounds[i] > bounds[queue[block]]:
            queue[block] = i
        queue[len(states) + i] = i

    chunk, waiting, size = np.empty(_CHUNK, np.int64), 0, 0
    for place, i in enumerate(queue):
        if i >= 0:
            state = states[contenders[i, 0]]
            late = rule == REJECTION and state.best >= 0 and contenders[i, 1] >= state.winner
            if bounds[i] >= max(state.best, state.floor) and not late:
                chunk[waiting], waiting, size = i, waiting + 1, size + state.width
                bounds[i] = math.nan  # So that a leader is not scored twice.
        if waiting and (size >= _CHUNK or place in (len(states) - 1, len(queue) - 1)):
            totals = _log_ratios(states, records, class_data, contenders, chunk[:waiting], size)
            for j in range(waiting):
                block, index = contenders[chunk[j], 0], contenders[chunk[j], 1]
                _offer(rule, states[block], marks[block], index, totals[j], bonuses[chunk[j]])
            waiting = size = 0
