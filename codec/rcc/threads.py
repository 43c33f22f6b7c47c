"""Threads for compiled code. They live for one call, since a pool would not survive a fork."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

_Result = TypeVar("_Result")


def thread_count(wanted: int | None) -> int:
    """By default, one for each core that the process may use."""
    return int(wanted or numba.config.NUMBA_DEFAULT_NUM_THREADS)


def share_out(work: Callable[[int, int], _Result], shares: int) -> list[_Result]:
    """work(share, shares) for every share, all at once."""
    if shares <= 1:
        return [work(0, 1)]
    with ThreadPoolExecutor(shares - 1) as pool:
        others = [pool.submit(work, share, shares) for share in range(1, shares)]
        own = work(0, shares)
    return [own, *(other.result() for other in others)]
