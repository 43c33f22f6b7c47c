"""The race under a log-ratio that the caller wrote in numba, with no Python between its batches.

numba is imported only where the caller has done so already.
"""

import math
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from codec._search import joint_race
from codec.distributions.arrays import gather
from codec.distributions.law import Law
from codec.rcc.settings import Progress
from codec.shared.philox import Source
from codec.shared.quantiles import CATEGORICAL
from codec.util.types import Ints

_KEPT_CALLBACKS = 32


class Outcome(NamedTuple):
    winner: int
    score: float
    failed: Ints  # The candidates of the first batch that raised or gave no usable numbers, if any.


@lru_cache(_KEPT_CALLBACKS)
def _callback(function: Any, dtype: np.dtype[Any], axes: int) -> Any:
    """`function` as csrc/search/joint.h calls it. None if it cannot be called so."""
    import numba

    def log_ratios(candidates: Any, shape: Any, out: Any) -> int:
        try:
            values = function(numba.carray(candidates, shape[0]).astype(dtype))
        except Exception:
            return 0
        if len(values) != shape[0][0]:
            return 0
        for i in range(len(values)):
            out[i] = values[i]
        return 1

    floats, shape = map(
        numba.types.CPointer, (numba.float64, numba.types.UniTuple(numba.int64, axes))
    )
    try:
        return numba.cfunc(numba.int32(floats, shape, floats))(log_ratios)
    except numba.NumbaError:
        return None  # A call from Python then works, or says what is wrong.


def _is_numba(function: object) -> bool:
    if not sys.modules.get("numba"):
        return False
    from numba.extending import is_jitted

    return bool(is_jitted(function))


def _is_thread_safe() -> bool:
    """numba's simplest layer for `parallel=True` aborts the process if two threads enter it."""
    try:
        return bool(sys.modules["numba"].threading_layer() != "workqueue")
    except ValueError:  # Nothing parallel has been compiled.
        return True


def race_in_numba(
    function: Callable[[Any], Any],
    p: Law,
    rule: int,
    source: Source,
    candidates: int,
    threads: int,
    report: Progress,
) -> Outcome | None:
    """None where the function, or p, has to go through Python."""
    size, in_numpy = math.prod(p.shape), p.array_type.device is None
    if not (_is_numba(function) and size and in_numpy and p.family <= CATEGORICAL):
        return None
    if (callback := _callback(function, np.dtype(p.array_type.dtype), 1 + len(p.shape))) is None:
        return None
    positions = np.arange(size)
    entries = [gather(own, p.shape, positions) for own in (p.loc, p.scale, p.low, p.high)]
    parameters = np.column_stack([*entries, *p.standard_bounds(p.shape, positions)])
    cumulative = p.cumulative if p.classes else np.empty(0)
    threads = threads if _is_thread_safe() else 1
    winner, score, start, failed = joint_race(
        callback.address, rule, source.key, source.step, candidates,
        p.family, p.shape, parameters, cumulative, threads, report,
    )  # fmt: skip
    return Outcome(winner, score, start + np.arange(failed))
