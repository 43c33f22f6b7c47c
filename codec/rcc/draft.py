"""Messages that are planned, and wait for the winners of their races."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from codec.distributions.law import Law
from codec.distributions.pair import Pair, Place
from codec.errors import naming
from codec.format.labels import label_bits
from codec.format.layouts import layout_bits
from codec.format.payload import Writer
from codec.rcc.body import Layout, standard_sample, write_parts
from codec.rcc.few_blocks import Outcome, plan_few_blocks
from codec.rcc.methods.table import plans_for
from codec.rcc.pieces import write_payloads
from codec.rcc.planning.plans import Bias, Context, Job, Part, Plan, Workers
from codec.rcc.search.races import Races
from codec.rcc.settings import Progress, Settings, within
from codec.rcc.tasks import run_tasks
from codec.shared.elementary import LN2
from codec.shared.philox import Source
from codec.util.types import Ints, Shape

_NO_WINNERS = np.empty(0, np.int64)
_SIZE_FOR_THREADS = 2**12  # A smaller message is mostly Python, which threads only slow down.


class Coded(NamedTuple):
    """One message, before its bytes are written. `sample` is in NumPy, in its final dtype."""

    p: Law
    shape: Shape
    parts: Sequence[Part]
    sample: np.ndarray[Any, Any]
    kl_bits: float
    bias: Bias
    pieces: Sequence[bytes] = ()  # In place of parts, for a large sample.
    piece_octaves: int = 0
    outcome: Outcome = ()  # If it has one, that and the layout settle the payload.

    @property
    def layout(self) -> Layout:
        shape = None if self.shape == self.p.shape else self.shape
        return (
            Layout(shape, (), self.piece_octaves) if self.pieces else Layout.of(self.parts, shape)
        )

    def write_body(self, writer: Writer) -> None:
        write_payloads(writer, self.pieces)
        write_parts(writer, self.parts, self.shape)


class Request(NamedTuple):
    """Messages of one shape. If `stacked`, q's first axis runs over them, and so may p's."""

    q: Law
    p: Law
    sources: Sequence[Source]
    stacked: bool = False
    first_number: int | None = None  # In the caller's batch, for errors.
    place: Place | None = None  # In the caller's array, if these are a piece of it.
    stacked_prior: bool = False

    def prior_of(self, messages: int | slice | Ints) -> Law:
        return self.p.select(messages) if self.stacked_prior else self.p


class Draft:
    def __init__(self, request: Request, settings: Settings) -> None:
        q, p, sources, stacked, first_number, place, _ = self._request = request
        self.devices = [q.array_type.device, p.array_type.device]
        with naming(None if stacked else first_number):
            self._pair = pair = Pair(q, p, place)
            pair.require_resolution()
        self._shape = pair.shape[stacked:]
        size = math.prod(self._shape)
        whole_size = place.whole_size if place and not stacked else size
        self._kl = pair.divergences.reshape(len(sources), size).sum(axis=1)
        self._alike = list(plan_few_blocks(pair, self._kl, sources, settings, whole_size))
        self._plans: dict[int, list[Plan]] = {}
        planned = (alike.messages.tolist() for alike in self._alike)
        for message in sorted(set(range(len(sources))).difference(*planned)):
            own = Pair(q.select(message), request.prior_of(message)) if stacked else pair
            with naming(None if first_number is None else first_number + message):
                job = Job(own, sources[message], settings, whole_size)
                self._plans[message] = plans_for(job) if size else []
            self._kl[message] = own.divergences.sum()  # A large stack's quadrature is coarser.
            settings.report(0.0)

    def races(self) -> list[Races]:
        planned = [plan.races for plans in self._plans.values() for plan in plans]
        return [alike.races for alike in self._alike] + [own for own in planned if own is not None]

    def expected_bits(self) -> float:
        """Of the one message's layout and body, if the layout gives no shape."""
        if self._alike:
            return layout_bits(1) + self._alike[0].expected_bits()
        plans = self._plans[0]
        members = [plan.positions for plan in plans]
        labels = label_bits(members, self._shape) if len(plans) > 1 else 0.0
        return layout_bits(len(plans)) + labels + sum(plan.expected_bits() for plan in plans)

    def finish(self, winners: Iterator[Ints], workers: Workers) -> list[Coded]:
        """`winners` continues with those of `races()`."""
        p, shape, sources = self._request.p, self._shape, self._request.sources
        standard = np.empty((len(sources), *shape))
        parts: list[Sequence[Part]] = [()] * len(sources)
        biases = [Bias()] * len(sources)
        outcomes: list[Outcome] = [()] * len(sources)
        for alike in self._alike:
            indices, together = next(winners), (len(alike.messages), *shape)
            u, own_p = alike.uniforms(indices), self._request.prior_of(alike.messages)
            values = own_p.quantiles(u, 1 - u, together, np.arange(len(u)))
            standard[alike.messages] = values.reshape(together)
            found = alike.messages.tolist(), alike.parts(indices), alike.biases()
            for message, own, bias in zip(*found, strict=True):
                (outcomes[message], parts[message]), biases[message] = own, bias

        won = {
            message: [_NO_WINNERS if plan.races is None else next(winners) for plan in plans]
            for message, plans in self._plans.items()
        }
        threads = min(workers.threads, len(won)) if math.prod(shape) >= _SIZE_FOR_THREADS else 1

        def finish_message(message: int, report: Progress) -> None:
            own_threads, done = workers.threads // max(threads, 1), []
            plans = self._plans[message]
            for number, (plan, own) in enumerate(zip(plans, won[message], strict=True)):
                stage = within(report, number / len(plans), (number + 1) / len(plans))
                done.append(plan.finish(own, Workers(own_threads, stage)))
                biases[message] = biases[message].joined(plan.bias)
            parts[message] = done
            known = Context(self._request.prior_of(message), shape, sources[message])
            standard[message] = standard_sample(done, known)

        run_tasks(finish_message, list(won), threads, workers.progress)
        samples = p.place(standard)
        flat = samples.ravel()
        self._pair.require(np.isfinite(flat), flat, "the sample", f"must fit p's {samples.dtype}")
        figures = zip(parts, (self._kl / LN2).tolist(), biases, strict=True)
        return [
            Coded(p, shape, own, samples[message, ...], kl_bits, bias, outcome=outcomes[message])
            for message, (own, kl_bits, bias) in enumerate(figures)
        ]
