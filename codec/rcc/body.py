"""The body of a message or of a stream's step: its shape, its methods and its parts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from codec.distributions.law import Law
from codec.errors import DecodeError
from codec.format.budget import Budget
from codec.format.labels import read_labels, write_labels
from codec.format.layouts import read_methods, read_shape, write_methods, write_shape
from codec.format.legacy import layouts as legacy
from codec.format.payload import Reader, Writer
from codec.rcc.methods.table import METHODS
from codec.rcc.pieces import MOST_PIECE_OCTAVES
from codec.rcc.planning.plans import Context, Part, Workers
from codec.rcc.settings import within
from codec.shared.philox import MAX_POSITIONS, Source
from codec.util.types import Floats, Shape

_PIECE_OCTAVES = "the size of pieces"


def checked_shape(stated: Shape | None, p: Law, budget: Budget) -> Shape:
    """The sample's shape, before anything is allocated for it."""
    shape = p.shape if stated is None else stated
    budget.allocate(math.prod(shape) * p.width, f"a sample of shape {shape}")
    budget.spend(math.prod(shape) * p.work)
    if math.prod(max(size, 1) for size in shape) > MAX_POSITIONS:
        raise DecodeError(f"the sample's shape {shape} exceeds the format's 2^31 elements")
    trailing = zip(p.shape[::-1], shape[::-1], strict=False)
    if len(shape) < len(p.shape) or any(own not in (1, size) for own, size in trailing):
        raise DecodeError(f"p's shape {p.shape} does not broadcast to the sample's {shape}")
    return shape


@dataclass(frozen=True)
class Layout:
    shape: Shape | None  # None where the sample has p's shape.
    methods: tuple[str, ...]  # Empty where the sample comes in pieces.
    piece_octaves: int = 0  # Those have up to 2^(18 + this) elements each.

    @classmethod
    def of(cls, parts: Sequence[Part], shape: Shape | None = None) -> "Layout":
        # An empty sample has no parts, and names one method that is never read.
        return cls(shape, tuple(part.method for part in parts) or ("pfr",))

    def write(self, writer: Writer) -> None:
        write_shape(writer, self.shape)
        write_methods(writer, self.methods)
        if not self.methods:
            writer.write_number(self.piece_octaves, _PIECE_OCTAVES)

    @classmethod
    def read(cls, reader: Reader) -> "Layout":
        if reader.version.legacy:
            layout = cls(*legacy.read_layout(reader))
        else:
            shape, methods = read_shape(reader), read_methods(reader)
            octaves = 0 if methods else reader.read_bounded(MOST_PIECE_OCTAVES, _PIECE_OCTAVES)
            layout = cls(shape, methods, octaves)
        reader.charge("layout")
        return layout

    def context(self, p: Law, shape: Shape, source: Source, workers: Workers) -> Context:
        """`shape` has been through `checked_shape`."""
        for method in self.methods:
            discrete = METHODS[method].discrete
            if discrete is not None and (not p.classes if discrete else p.discrete):
                raise DecodeError(f'the data uses method "{method}", which no {p.name} p has')
        return Context(p, shape, source, workers)


DICT_LAYOUT = Layout((0,), ())  # Opens a dict in a stream. Nothing else that is empty has pieces.


def write_parts(writer: Writer, parts: Sequence[Part], shape: Shape) -> None:
    if len(parts) > 1:
        write_labels(writer, [part.positions for part in parts], shape)
    for part in parts:
        part.write(writer)


def read_parts(reader: Reader, layout: Layout, context: Context) -> list[Part]:
    if (size := math.prod(context.shape)) == 0:
        return []
    members = [np.arange(size)]
    if len(layout.methods) > 1:
        reader.budget.spend(size * len(layout.methods))  # A part may pass over the whole sample.
        members = read_labels(reader, len(layout.methods), context.shape)
        reader.charge("labels")
    for method, positions in zip(layout.methods, members, strict=True):
        if method == "rank" and not context.stand_in:  # It draws a time for every class.
            reader.budget.spend(len(positions) * context.p.classes)
    return [
        METHODS[method].read(reader, context, positions)
        for method, positions in zip(layout.methods, members, strict=True)
    ]


def standard_sample(parts: Sequence[Part], context: Context) -> Floats:
    if len(parts) == 1:
        return parts[0].values(context).reshape(context.shape)
    values, done = np.empty(math.prod(context.shape)), 0.0
    for part in parts:
        threads, progress = context.workers
        start, done = done, done + len(part.positions) / len(values)
        workers = Workers(threads, progress and within(progress, start, min(done, 1.0)))
        values[part.positions] = part.values(replace(context, workers=workers))
    return values.reshape(context.shape)
