"""Threads for compiled code. They live for one call, since a pool would not survive a fork."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def share_out(work: Callable[[int, int], None], shares: int) -> None:
    """Call work(share, shares) for every share at once."""
    if shares <= 1:
        work(0, 1)
        return
    with ThreadPoolExecutor(shares - 1) as pool:
        others = [pool.submit(work, share, shares) for share in range(1, shares)]
        work(0, shares)
    for other in others:
        other.result()
