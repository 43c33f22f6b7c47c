"""Many messages at once, with the bytes that they would have one by one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, repeat
from typing import Any

from codec.api.message import Message, message_of, open_checked, read_message
from codec.api.stacks import Priors, Targets, require_count
from codec.dicts.encoder import Sent
from codec.dicts.leaves import Laws
from codec.dicts.messages import marks_of, payload_of, sealed
from codec.distributions.families import LogRatio
from codec.distributions.law import Law
from codec.distributions.mappings import OneHot
from codec.errors import ArgumentError, DecodeError, naming
from codec.rcc.draft import Coded, Request
from codec.rcc.encoder import checked_settings, encode_all
from codec.rcc.few_blocks import Outcome
from codec.rcc.planning.plans import Workers
from codec.rcc.settings import DEFAULT_EFFORT, Progress, Settings
from codec.shared.philox import Source
from codec.util.checks import checked_context, checked_flag, checked_seeds
from codec.util.threads import thread_count
from codec.util.types import Shape


def encode_batch(
    q: Any,
    p: Any,
    seeds: Iterable[int],
    *,
    method: str = "auto",
    tolerance: float | None = None,
    checksum: bool = True,
    backend: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
    effort: int = DEFAULT_EFFORT,
    drift: float = 0.0,
    context: bytes = b"",
    batched_prior: bool | None = None,
) -> list[Message]:
    """`encode_sample` for each seed, in one scan.

    q is a list with a distribution for each message or, fastest, one distribution whose first axis
    runs over the messages. p is a list too, or the one prior of every message, or with
    `batched_prior=True` one whose first axis runs over the messages. The seeds must all differ.
    """
    settings = checked_settings(
        method,
        tolerance=tolerance,
        backend=backend,
        threads=threads,
        progress=progress,
        effort=effort,
        drift=drift,
    )
    checksum, seeds = checked_flag(checksum, "checksum"), checked_seeds(seeds)
    context = checked_context(context, checksum)
    _require_distinct(seeds)
    targets, priors = Targets(q, len(seeds)), Priors(p, len(seeds), batched_prior)
    first = targets[0] if seeds else None
    if not isinstance(first, LogRatio) and (doubt := priors.doubt(first)):
        raise ArgumentError(doubt)
    batch = _Batch(seeds, settings, checksum, context)
    if seeds and (request := _stacked_request(targets, priors, batch.sources)):
        return batch.in_rounds([request], range(len(seeds)), priors)
    return batch.one_by_one([targets[number] for number in range(len(seeds))], priors)


def _require_distinct(seeds: list[int]) -> None:
    if len(set(seeds)) < len(seeds):
        [(seed, times)] = Counter(seeds).most_common(1)
        raise ArgumentError(
            f"seeds has {seed} for {times} messages, whose samples would not be independent: give "
            "each its own, such as range(start, start + count)"
        )


def _with_axes(stack: Law, axes: int) -> Law:
    """With so many axes at least, by new ones after the first."""
    missing = axes - len(stack.shape)
    return stack.select((slice(None), *[None] * missing)) if missing > 0 else stack


def _stacked_request(targets: Targets, priors: Priors, sources: list[Source]) -> Request | None:
    """All messages as one request, unless a dict, a list or a mapping keeps them apart."""
    prior = priors.shared or priors.stack
    if not (targets.stack and prior) or targets.stack.is_dict or prior.is_dict:
        return None
    q, p = targets.stack.leaves[()], prior.leaves[()]
    mapped = not all(isinstance(mapping, OneHot) for mapping in p.array_type.mappings)
    if priors.stack:
        q, p = _with_axes(q, len(p.shape)), _with_axes(p, len(q.shape))
        return None if mapped else Request(q, p, sources, True, 0, stacked_prior=True)
    if mapped and len(p.shape) >= len(q.shape):
        return None
    return Request(_with_axes(q, len(p.shape) + 1), p, sources, True, 0)


def _payloads(coded: Sequence[Coded]) -> Iterator[bytes]:
    """For messages of one p. Those with the same outcome share the work of writing it."""
    written: dict[tuple[Shape, Outcome], bytes] = {}
    for own in coded:
        key = own.shape, own.outcome
        if not own.outcome or key not in written:
            written[key] = payload_of(own)
        yield written[key]


class _Batch:
    def __init__(
        self, seeds: list[int], settings: Settings, checksum: bool, context: bytes
    ) -> None:
        self._seeds, self._settings = seeds, settings
        self._checksum, self._context = checksum, context
        self.sources = [Source.of(seed) for seed in seeds]

    def one_by_one(self, targets: list[Laws | LogRatio], priors: Priors) -> list[Message]:
        """Plain pairs still share their rounds. A dict is a batch of its own leaves already."""
        requests: dict[int, Request] = {}
        messages: dict[int, Message] = {}
        count = len(targets)
        for number, q in enumerate(targets):
            p = priors[number]
            if isinstance(q, Laws) and not (q.is_dict or p.is_dict):
                sources = [self.sources[number]]
                requests[number] = Request(q.leaves[()], p.leaves[()], sources, False, number)
                continue
            stage = self._settings.stage(len(messages) / count, (len(messages) + 1) / count)
            options = replace(self._settings, progress=stage), self._checksum, self._context
            with naming(number):
                messages[number] = message_of(q, p, self._seeds[number], *options)
        rest = replace(
            self._settings, progress=self._settings.stage(len(messages) / (count or 1), 1)
        )
        coded = self.in_rounds([*requests.values()], [*requests], None, rest)
        messages.update(zip(requests, coded, strict=True))
        return [messages[number] for number in range(count)]

    def in_rounds(
        self,
        requests: list[Request],
        numbers: Sequence[int],
        priors: Priors | None,
        settings: Settings | None = None,
    ) -> list[Message]:
        """`priors` is given for a stacked request."""
        messages: list[Message] = []
        for coded in encode_all(requests, settings or self._settings):
            if priors and priors.stack:
                start, any_p = len(messages), priors[0].leaves[()]
                stack = Laws.single(
                    priors.stack.leaves[()].select(slice(start, start + len(coded)))
                )
                alike = [own._replace(p=any_p) for own in coded]
                messages += self._sealed(alike, numbers[start : start + len(coded)], stack)
                continue
            for _, group in groupby(coded, lambda own: own.p):
                start, alike = len(messages), list(group)
                messages += self._sealed(alike, numbers[start : start + len(alike)])
        return messages

    def _sealed(
        self, coded: list[Coded], numbers: Sequence[int], stack: Laws | None = None
    ) -> list[Message]:
        """Messages of one p, or of one stack of them."""
        p, sent, data = Laws.single(coded[0].p), [*map(Sent.of, coded)], [*_payloads(coded)]
        if self._checksum:
            samples, seeds = [own.samples for own in sent], [self._seeds[n] for n in numbers]
            data = sealed(data, p, samples, seeds, self._context, stack)
        return [Message(own, *done.results(p)) for own, done in zip(data, sent, strict=True)]


def _usual_marks(shared: Laws | None, seeds: list[int]) -> Iterator[bytes | None]:
    """A message that has its usual mark needs no check of its own for the prior."""
    return marks_of(shared, seeds) if shared and not shared.has_discrete else repeat(None)


def decode_batch(
    data: Iterable[bytes],
    p: Any,
    seeds: Iterable[int],
    *,
    checksum: bool = True,
    max_elements: int | None = None,
    progress: Progress | None = None,
    threads: int | None = None,
    context: bytes = b"",
    check_prior: bool = True,
    batched_prior: bool | None = None,
) -> list[Any]:
    """`decode_sample` for each message. p and `batched_prior` are as for `encode_batch`."""
    settings, seeds = Settings(threads=threads, progress=progress), checked_seeds(seeds)
    if isinstance(data, bytes | bytearray | memoryview) or not isinstance(data, Iterable):
        raise ArgumentError(f"data must be a list of messages, not {type(data).__name__}")
    messages = list(data)
    require_count(messages, "data", len(seeds))
    samples, workers = [], Workers(thread_count(threads))
    priors = Priors(p, len(seeds), batched_prior)
    if (doubt := priors.doubt()) and not checksum:  # Or else the checksum tells, by p's shape.
        raise ArgumentError(doubt)
    check_prior = checked_flag(check_prior, "check_prior")
    marks = _usual_marks(priors.shared, seeds) if checksum and check_prior else repeat(None)
    for number, (own, seed, mark) in enumerate(zip(messages, seeds, marks, strict=False)):
        with naming(number):
            try:
                message = open_checked(own, priors[number], seed, checksum, max_elements, context)
            except DecodeError as error:
                raise DecodeError(f"{error}. {doubt}" if doubt else error) from None
            sample = read_message(message, workers, check_prior and message.mark != mark)
            samples.append(message.p.wrap(sample))
        settings.report((number + 1) / len(seeds))
    return samples
