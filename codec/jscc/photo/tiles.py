"""Running a local network over a large picture, one overlapping tile at a time."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from torch import Tensor

TILE = 96  # the most blocks along a tile's side, before its margin


class _Span(NamedTuple):
    """The blocks from `start` to `stop` are kept, of those read from `first` to `last`."""

    first: int
    start: int
    stop: int
    last: int


def fill(
    output: Tensor,
    source: Tensor,
    network: Callable[[Tensor, slice], Tensor],
    grid: tuple[int, int],
    reach: int,
) -> None:
    """Set `output` to what `network` would give for all of `source`, in bounded memory.

    Both are [B, C, H, W] over the same `grid` of blocks. The network gets a tile and the slice of
    the batch that it is from. Margins are as wide as its `reach`, so there are no seams to blend.
    """
    together = max(1, TILE**2 // math.prod(grid))
    read, written = source.shape[2] // grid[0], output.shape[2] // grid[0]
    for first in range(0, len(source), together):
        batch = slice(first, first + together)
        for spans in product(_spans(grid[0], reach), _spans(grid[1], reach)):
            wide = [slice(read * s.first, read * s.last) for s in spans]
            inner = [
                slice(written * (s.start - s.first), written * (s.stop - s.first)) for s in spans
            ]
            place = [slice(written * s.start, written * s.stop) for s in spans]
            output[batch, :, *place] = network(source[batch, :, *wide], batch)[:, :, *inner]


def _spans(blocks: int, reach: int) -> Iterator[_Span]:
    """All read as many blocks, so that each tile reuses the last one's memory and kernels."""
    count = math.ceil(blocks / TILE)
    window = min(blocks, math.ceil(blocks / count) + reach * min(count - 1, 2))
    for number in range(count):
        start, stop = number * blocks // count, (number + 1) * blocks // count
        first = min(max(start - reach, 0), blocks - window)
        yield _Span(first, start, stop, first + window)
