"""Codes any number of messages. One message is a batch of one.

Work goes in rounds of at most a piece's coordinates, which bounds memory. Small messages share a
round and its one search, and a large one takes a round for each piece.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from codec.distributions.arrays import broadcast_shape
from codec.distributions.law import Law, aligned
from codec.distributions.pair import Pair, Place, require_fine_dtype
from codec.errors import naming
from codec.format.payload import Writer
from codec.rcc.body import Layout
from codec.rcc.draft import Coded, Draft, Request
from codec.rcc.methods.polar import chunk_bits, may_be_polar
from codec.rcc.methods.table import METHOD_CHOICES, require_drift, require_method
from codec.rcc.pieces import PIECE_SIZE, Piece, pieces_of, source_of
from codec.rcc.planning.plans import Bias, Workers
from codec.rcc.search.backends import choose_backend
from codec.rcc.search.races import Races
from codec.rcc.settings import Progress, Settings
from codec.rcc.tasks import run_tasks
from codec.shared.elementary import LN2
from codec.util.checks import require_choice
from codec.util.threads import thread_count
from codec.util.types import Ints, Shape

_SEARCH_SHARE = 0.95  # Of a round's time, if it has a search.
_MOST_PIECE_OCTAVES = 2
_MOST_PIECES_AT_ONCE = 4  # A search takes 1 KB a coordinate. More threads work within the pieces.


def checked_settings(method: str, **options: Any) -> Settings:
    require_choice(method, "method", METHOD_CHOICES)
    return Settings(method, **options)


def never_falling(settings: Settings) -> Settings:
    """A race that is scanned again would otherwise move the caller's progress back."""
    highest = 0.0

    def report(fraction: float) -> None:
        nonlocal highest
        highest = max(highest, float(fraction))
        settings.report(highest)

    return replace(settings, progress=report) if settings.progress else settings


def run_races(sets: Sequence[Races], settings: Settings, devices: list[Any]) -> Iterator[Ints]:
    """The winners of each set. `devices` tell `auto` where the caller's tensors are."""
    backend = choose_backend(settings.backend, settings.threads, devices)
    winners = backend(Races.join(sets), settings.progress) if sets else np.empty(0, np.int64)
    ends = np.cumsum([len(races) for races in sets], dtype=np.int64)
    return (winners[end - len(races) : end] for races, end in zip(sets, ends, strict=True))


def _encode_round(requests: Sequence[Request], settings: Settings) -> list[Coded]:
    drafts = [Draft(request, settings) for request in requests]
    sets = [races for draft in drafts for races in draft.races()]
    searched = _SEARCH_SHARE if sets else 0.0
    devices = [device for draft in drafts for device in draft.devices]
    winners = run_races(sets, replace(settings, progress=settings.stage(0, searched)), devices)
    threads, share, coded = thread_count(settings.threads), (1 - searched) / len(drafts), []
    for number, draft in enumerate(drafts):
        stage = settings.stage(searched + number * share, searched + (number + 1) * share)
        coded += draft.finish(winners, Workers(threads, stage))
    return coded


def pieces_at_once(settings: Settings, octaves: int = 0) -> int:
    return min(thread_count(settings.threads), max(_MOST_PIECES_AT_ONCE >> octaves, 2))


def piece_request(request: Request, shape: Shape, piece: Piece) -> Request:
    laws = request.q.within(shape, piece.where), request.p.within(shape, piece.where)
    place = (request.place or Place(shape))._replace(start=piece.start)
    return Request(*laws, [source_of(piece, request.sources[0])], place=place)


def piece_octaves(request: Request, shape: Shape, settings: Settings) -> int:
    """How much larger than usual a sample's pieces are. The polar method wants many bits in one."""
    if math.prod(shape) <= PIECE_SIZE or not may_be_polar(request.q, request.p, settings):
        return 0
    pieces = pieces_of(shape)
    middle = piece_request(request, shape, pieces[len(pieces) // 2])
    pair = Pair(middle.q, middle.p, middle.place)
    bits = pair.divergences.mean() / LN2 * PIECE_SIZE
    wanted = math.log2(chunk_bits(settings.effort) / max(bits, 1))
    return min(max(math.ceil(wanted), 0), _MOST_PIECE_OCTAVES)


def _encode_large(request: Request, shape: Shape, settings: Settings) -> Coded:
    octaves = piece_octaves(request, shape, settings)
    if math.prod(shape) <= PIECE_SIZE << octaves:
        return _encode_round([request], settings)[0]
    p, pieces, threads = request.p, pieces_of(shape, octaves), thread_count(settings.threads)
    at_once = min(pieces_at_once(settings, octaves), len(pieces))
    sample = np.empty(shape, p.array_type.dtype)

    def encode(piece: Piece, report: Progress) -> tuple[bytes, float, Bias]:
        own = piece_request(request, shape, piece)
        [coded] = _encode_round(
            [own], replace(settings, threads=threads // at_once, progress=report)
        )
        sample[piece.where] = coded.sample
        writer = Writer(lean=True)
        Layout.of(coded.parts).write(writer)
        coded.write_body(writer)
        return writer.to_bytes(), coded.kl_bits, coded.bias

    with naming(request.first_number):
        done = run_tasks(encode, pieces, at_once, settings.progress)
    payloads, kl_bits, biases = zip(*done, strict=True)
    return Coded(p, shape, (), sample, sum(kl_bits), reduce(Bias.joined, biases), payloads, octaves)


def require_settings(q: Law, p: Law, settings: Settings) -> None:
    require_method(settings.method, q, p)
    require_drift(settings.method, q, p, settings.drift)


def _aligned(request: Request) -> Request:
    with naming(None if request.stacked else request.first_number):
        return request._replace(q=aligned(request.q, request.p))


def _checked_shape(request: Request, settings: Settings) -> Shape:
    """The shape of all the request's samples. What a late round would refuse is refused now."""
    q, p = request[:2]
    with naming(None if request.stacked else request.first_number):
        shape = broadcast_shape({"q": q.shape, "p": p.shape})
        Pair.require_compatible(q, p)
        require_settings(q, p, settings)
        require_fine_dtype(q, p, request.place or Place(shape))

        def check(piece: Piece, _: Progress) -> None:
            own = piece_request(request, shape, piece)
            Pair(own.q, own.p, own.place).require_resolution()

        if math.prod(shape) > PIECE_SIZE:
            run_tasks(check, pieces_of(shape), pieces_at_once(settings), settings.stage(0, 0))
    return shape


def _cut_stack(request: Request, shape: Shape) -> Iterator[tuple[Request, Shape]]:
    """A stacked request as several, each of which fits a round or is one message."""
    if not request.stacked or math.prod(shape) <= PIECE_SIZE:
        yield request, shape
        return
    q, sources = request.q, request.sources
    size = math.prod(shape[1:])
    step = max(PIECE_SIZE // size, 1)
    for start in range(0, len(sources), step):
        own, place = sources[start : start + step], Place(shape, start * size)
        if step == 1:
            yield Request(q.select(start), request.prior_of(start), own, False, start), shape[1:]
        else:
            cut = slice(start, start + step)
            stack = request._replace(q=q.select(cut), p=request.prior_of(cut), sources=own)
            yield stack._replace(first_number=start, place=place), (len(own), *shape[1:])


def _rounds(requests: Sequence[Request], shapes: list[Shape]) -> list[list[tuple[Request, Shape]]]:
    rounds: list[list[tuple[Request, Shape]]] = []
    room = -1
    for whole in zip(requests, shapes, strict=True):
        for request, shape in _cut_stack(*whole):
            if math.prod(shape) > room:
                rounds.append([])
                room = PIECE_SIZE
            rounds[-1].append((request, shape))
            room -= math.prod(shape)
    return rounds


def encode_all(requests: Sequence[Request], settings: Settings) -> Iterator[list[Coded]]:
    """The requests' messages in order, a round at a time."""
    settings = never_falling(settings)
    settings.report(0.0)
    requests = [_aligned(request) for request in requests]
    shapes = [_checked_shape(request, settings) for request in requests]
    total, done = max(sum(map(math.prod, shapes)), 1), 0
    for members in _rounds(requests, shapes):
        start, done = done, done + sum(math.prod(shape) for _, shape in members)
        stage = replace(settings, progress=settings.stage(start / total, done / total))
        if math.prod(members[0][1]) > PIECE_SIZE:
            yield [_encode_large(*members[0], stage)]
        else:
            yield _encode_round([request for request, _ in members], stage)
    settings.report(1.0)
