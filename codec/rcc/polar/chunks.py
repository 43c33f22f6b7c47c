"""Codes one chunk. csrc/polar draws each level's digits, and this file feeds it q's masses."""

import math
from typing import NamedTuple

import numpy as np

from codec import _polar
from codec.distributions.curves import Curves, curve_of
from codec.distributions.law import Law
from codec.distributions.pair import Pair
from codec.errors import DecodeError
from codec.rcc.polar import sizes
from codec.rcc.polar.ending import Cells, ending_of
from codec.rcc.settings import Progress
from codec.shared.philox import Source, uniform_pairs
from codec.util.types import Floats, Ints, Shape

_ENDING, _REHEARSAL = 134, 135  # Domains of the encoder's own noise.
_ENDED_AT_ONCE = 2**13  # Coordinates, so that the ending's arrays stay in the cache.

_SHARE_FOR_SPEED = 2**-11  # Of a long codeword, which rejections may add to spare a level.
_REAL_BITS, _INTEGER_BITS = 58, 4  # Of a rejected coordinate's value.
_REHEARSED = 512  # Coordinates.
_USUAL_LEVELS = 20  # For progress.


class Code(NamedTuple):
    """All that a message holds of a chunk."""

    length: int
    word: bytes  # `length` bits, and then ones.
    rejected: Ints  # The coordinates that keep the encoder's own sample, in rising order.
    values: Floats  # Those samples; if discrete, less what the codeword alone would give.


class Chunk(NamedTuple):
    source: Source
    positions: Ints  # In the order of their digits. The first selects the chunk's randomness.

    @property
    def arguments(self) -> tuple[int, int, int, int]:
        return (*self.source, int(self.positions[0]), len(self.positions))


class ChunkEncoder:
    def __init__(self, chunk: Chunk, pair: Pair) -> None:
        self._chunk, self._pair, self._discrete = chunk, pair, pair.p.discrete
        self._curves, self._digits = (
            Curves.of(pair, chunk.positions),
            _polar.Encoder(*chunk.arguments),
        )

    def encode(self, report: Progress) -> tuple[Code, Floats]:
        """The code and its sample."""
        digits, q = self._digits, self._curves.q
        while True:
            masses = q.tails(self._cuts(), digits.middles)
            roughness = digits.refine(masses)
            report(min(digits.levels / _USUAL_LEVELS, 0.9))
            if self._is_time_to_end(roughness):
                return self._end()

    def _cuts(self) -> Floats:
        """The value at which the next level halves each cell. Those of one p share their cells."""
        pair, positions, count = self._pair, self._chunk.positions, 2**self._digits.levels
        if math.prod(pair.p.shape) > 1 or not 1 < count <= len(positions) // 2:
            return self._curves.p.borders(self._digits.middles)
        middles = (np.arange(count // 2) + 0.5) / count
        p = curve_of(pair.p, pair.shape, positions[:count])
        return self._digits.look_up(p.quantiles(np.concatenate([middles, -middles])))

    def _cells(self, index: slice) -> Cells:
        digits = self._digits
        return Cells(
            digits.cells[index], 2.0**-digits.levels, digits.under[index], digits.over[index]
        )

    def _is_time_to_end(self, roughness: float) -> bool:
        """Whether rejections would cost less than more levels. It reads only digits already sent.

        Roughness says so for a smooth q/p, but cannot see a comb that is finer than the cells.
        """
        if (levels := self._digits.levels) in (1, _polar.MOST_LEVELS):
            return levels > 1
        each = math.log2(len(self._chunk.positions)) + (
            _INTEGER_BITS if self._discrete else _REAL_BITS
        )
        fit = sizes.STOPPING
        affordable = (fit.level_bits + _SHARE_FOR_SPEED * self._digits.bits) / each
        return (
            roughness * fit.rejections_per_roughness <= affordable
            and self._rehearsed_rejections() <= fit.rehearsal_margin * affordable
        )

    def _rehearsed_rejections(self) -> float:
        """How many an ending would have now, from a trial on a few coordinates with other noise."""
        source, positions = self._chunk
        few, cells = positions[:_REHEARSED], self._cells(slice(_REHEARSED))
        own, along = uniform_pairs(*source, _REHEARSAL, few, self._digits.levels)
        distances = np.abs(cells.edges) + along * cells.width
        places = np.copysign(distances, cells.edges), cells.mirrored(distances)
        acceptance = ending_of(Curves.of(self._pair, few), cells, *places, own).acceptance
        return float(np.maximum(1 - acceptance, 0).mean()) * len(positions)

    def _end(self) -> tuple[Code, Floats]:
        (source, positions), (nearer, further) = self._chunk, self._digits.candidates()
        biases, rejected, values = np.empty(len(nearer)), [], []
        for start in range(0, len(biases), _ENDED_AT_ONCE):
            own = slice(start, start + _ENDED_AT_ONCE)
            draws, tests = uniform_pairs(*source, _ENDING, positions[own], 0)
            curves = Curves.of(self._pair, positions[own])
            ending = ending_of(curves, self._cells(own), nearer[own], further[own], draws)
            kept = np.flatnonzero(tests >= ending.acceptance)
            ending.biases[kept] = 0  # Their digits go unused, and a fair one costs nothing.
            biases[own] = ending.biases
            rejected.append(start + kept)
            values.append(ending.own[kept])
        length, word, places = self._digits.finish(biases)
        sample, indices = self._curves.p.quantiles(places), np.concatenate(rejected)
        sent = own_values = np.concatenate(values)
        if self._discrete:
            sample, own_values = np.floor(sample), np.floor(own_values)
            sent = own_values - sample[indices]
        sample[indices] = own_values
        return Code(length, word, indices, sent), sample


def decode_chunk(chunk: Chunk, p: Law, shape: Shape, code: Code) -> Floats:
    places = _polar.decode(*chunk.arguments, code.word)
    sample = curve_of(p, shape, chunk.positions).quantiles(places)
    if not p.discrete:
        sample[code.rejected] = code.values
        return sample
    sample = np.floor(sample)
    sample[code.rejected] += code.values
    if not p.holds(sample[code.rejected], shape, chunk.positions[code.rejected]):
        raise DecodeError("a rejected value lies outside p: the data is damaged, or had another p")
    return sample
