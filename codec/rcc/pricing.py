"""What a sample would cost, from the encoder's own plans, with no race run and no word sought."""

import math
from collections.abc import Callable
from dataclasses import replace

from codec.distributions.arrays import broadcast_shape
from codec.distributions.pair import Pair
from codec.format.layouts import write_shape
from codec.format.payload import Writer, golomb_bits
from codec.rcc.draft import Draft, Request
from codec.rcc.encoder import piece_octaves, piece_request, pieces_at_once
from codec.rcc.pieces import LENGTH_ORDER, PIECE_SIZE, Piece, pieces_of
from codec.rcc.settings import Progress, Settings
from codec.rcc.tasks import run_tasks
from codec.shared.elementary import LN2
from codec.util.types import Shape

_SECTION_FLAG_BITS, _PADDING_BITS = 1, 3.5
_PIECES_LAYOUT_BITS = 4


def payload_bits(content_bits: float) -> float:
    return _SECTION_FLAG_BITS + content_bits + _PADDING_BITS


def shape_bits(shape: Shape, p_shape: Shape) -> int:
    """What a layout spends on a shape, beyond saying whether it has one."""
    writer = Writer(lean=True)
    write_shape(writer, None if shape == p_shape else shape)
    return writer.raw.size - 1


def _shape_of(request: Request) -> Shape:
    return broadcast_shape({"q": request.q.shape, "p": request.p.shape})


def _each_piece(
    figure: Callable[[Request], float], request: Request, settings: Settings, octaves: int = 0
) -> list[float]:
    """One figure for a small sample, or one for each piece of a large one."""
    shape = _shape_of(request)

    def of_piece(piece: Piece | None, _: Progress) -> float:
        return figure(piece_request(request, shape, piece) if piece else request)

    pieces = pieces_of(shape, octaves) if math.prod(shape) > PIECE_SIZE << octaves else [None]
    return run_tasks(of_piece, pieces, pieces_at_once(settings, octaves), settings.progress)


def divergence_bits(request: Request) -> float:
    def nats(own: Request) -> float:
        return float(Pair(own.q, own.p, own.place).divergences.sum())

    return sum(_each_piece(nats, request, Settings())) / LN2


def body_bits(request: Request, settings: Settings) -> float:
    """With its layout, but for a shape."""
    quiet = replace(settings, progress=None)
    octaves = piece_octaves(request, _shape_of(request), settings)
    prices = _each_piece(lambda own: Draft(own, quiet).expected_bits(), request, settings, octaves)
    if len(prices) == 1:
        return prices[0]
    payloads = map(payload_bits, prices)
    return _PIECES_LAYOUT_BITS + sum(n + golomb_bits(int(n / 8), LENGTH_ORDER) for n in payloads)
