from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Ints = NDArray[np.int64]
_Bytes = NDArray[np.uint8]
_Records = np.ndarray[Any, Any]
_Goal = tuple[int, float, bool]  # rule, tolerance, exact

ROW: np.dtype[Any]
ORDERS: _Floats
UNBOUNDED: float
MAX_SLICE_LEVEL: int
OCTAVES: int
WINDOW_CELLS: int

# csrc/search/rows.h and slice.h. `ends` is [4, rows]: q's low and high in p's units, then p's.
def continuous_records(
    q_family: int,
    p_family: int,
    positions: _Ints,
    means: _Floats,
    scales: _Floats,
    ends: _Floats,
    /,
) -> _Records: ...
def all_gaussian(records: _Records, /) -> bool: ...
def p_quantiles(record: _Records, u: _Floats, complements: _Floats, /) -> _Floats: ...
def coverings(records: _Records, cut: float, /) -> _Floats: ...
def restricted(records: _Records, parts: _Ints, windows: _Ints, /) -> _Records: ...
def draw_slices(key: int, step: int, records: _Records, /) -> _Ints: ...

# csrc/search/envelope.h, moments.h and bias.h
def log_peaks(records: _Records, class_data: _Floats, /) -> _Floats: ...
def cell_scores(
    record: _Records, class_data: _Floats, sharpness: float, cells: int, /
) -> _Floats: ...
def profile(records: _Records, class_data: _Floats, tolerance: float, /) -> _Floats: ...
def size_blocks(
    records: _Records, profile: _Floats, bounds: _Ints, goal: _Goal, /
) -> tuple[_Ints, _Floats, _Floats, _Floats]: ...
def log_works(totals: _Floats, bounds: _Ints, goal: _Goal, leniency: float, /) -> _Floats: ...
def greedy_bounds(
    totals: _Floats, goal: _Goal, leniency: float, limit: float, widest: int, /
) -> _Ints: ...

# csrc/search/noise.h, sifts.h, scan.h, search.h and joint.h
def bonuses(
    rule: int, key: int, step: int, name: int, limit: int, peak: float, start: int, size: int, /
) -> _Floats: ...
def hard_bounds(key: int, step: int, records: _Records, indices: _Ints, /) -> _Floats: ...
def scan(
    entries: _Bytes,
    positions: NDArray[np.uint32],
    shifts: _Bytes,
    bounds: _Ints,
    seeds: _Ints,
    step: int,
    thresholds: NDArray[np.int32],
    spans: _Ints,
    capacity: int,
    *,
    threads: int,
) -> _Ints: ...

class Search:
    def __init__(
        self,
        rule: int,
        step: int,
        records: _Records,
        class_data: _Floats,
        bounds: _Ints,
        keys: _Ints,
        limits: _Ints,
        peaks: _Floats,
        divergences: _Floats,
        wide_lookups: bool,
        launch: tuple[int, int, int],
        threads: int,
        /,
    ) -> None: ...
    def tables(self) -> tuple[_Bytes, NDArray[np.uint32], _Bytes, _Ints]: ...
    def thresholds(self) -> NDArray[np.int32]: ...
    def sums_for(self, nats: _Floats, /) -> NDArray[np.int32]: ...
    def next_spans(self) -> _Ints: ...
    def rescore(self, found: _Ints, /) -> None: ...
    def fraction_done(self) -> float: ...
    def winners(self) -> _Ints: ...

def joint_race(
    address: int,
    rule: int,
    key: int,
    step: int,
    limit: int,
    family: int,
    shape: tuple[int, ...],
    parameters: _Floats,
    cumulative: _Floats,
    threads: int,
    report: Callable[[float], object],
    /,
) -> tuple[int, float, int, int]: ...
