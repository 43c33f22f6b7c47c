"""Many messages at once, with the bytes that they would have one by one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from codec.distributions.law import MAX_ELEMENTS, Law, to_law
from codec.errors import ArgumentError, DecodeError, ToleranceError
from codec.message import Message, decode_with, payload_of, seal
from codec.rcc.encoder import Group, encode_groups
from codec.rcc.settings import Progress, Settings, checked_flag, checked_seed
from codec.shared.philox import Source


def encode_batch(
    q: Any,
    p: Any,
    seeds: Iterable[int],
    *,
    method: str = "auto",
    tolerance: float = 0.01,
    checksum: bool = True,
    backend: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Message]:
    """`encode_sample` for each seed, in one scan.

    q is a list with a distribution for each message or, faster, one distribution whose first axis
    runs over the messages. p is such a list too, or the one prior of every message.
    """
    settings = Settings(method, tolerance, backend, threads, progress)
    checksum, seeds = checked_flag(checksum, "checksum"), _checked_seeds(seeds)
    sources = [Source.of(seed) for seed in seeds]
    priors = _laws(p, "p", len(seeds))
    if isinstance(q, list | tuple):
        targets = _laws(q, "q", len(seeds))
    else:
        stack = to_law(q, "q")
        if stack.shape[:1] != (len(seeds),):
            raise ArgumentError(f"q has shape {stack.shape}, but there are {len(seeds)} seeds")
        if seeds and not isinstance(p, list | tuple):
            groups = [Group(stack, priors[0], sources, settings, stacked=True)]
            return _sealed(groups, seeds, settings, checksum)
        targets = [stack.select(message) for message in range(len(seeds))]
    groups = []
    for message, (target, prior, source) in enumerate(zip(targets, priors, sources, strict=True)):
        with _naming(message):
            groups.append(Group(target, prior, [source], settings))
    return _sealed(groups, seeds, settings, checksum)


def decode_batch(
    data: Iterable[bytes],
    p: Any,
    seeds: Iterable[int],
    *,
    checksum: bool = True,
    max_elements: int = MAX_ELEMENTS,
    progress: Progress | None = None,
) -> list[Any]:
    """`decode_sample` for each message. p is a list of priors, or the one prior of them all."""
    settings, seeds = Settings(progress=progress), _checked_seeds(seeds)
    if isinstance(data, bytes | bytearray | memoryview) or not isinstance(data, Iterable):
        raise ArgumentError(f"data must be a list of messages, not {type(data).__name__}")
    messages = list(data)
    _require_count(messages, "data", len(seeds))
    samples = []
    for message, (own, prior) in enumerate(zip(messages, _laws(p, "p", len(seeds)), strict=True)):
        with _naming(message):
            samples.append(decode_with(own, prior, seeds[message], checksum, max_elements))
        settings.report((message + 1) / len(seeds))
    return samples


@contextmanager
def _naming(message: int) -> Iterator[None]:
    try:
        yield
    except (ArgumentError, DecodeError, ToleranceError) as error:
        raise type(error)(f"message {message}: {error}") from error


def _checked_seeds(seeds: Any) -> list[int]:
    if hasattr(seeds, "tolist"):
        seeds = seeds.tolist()
    if not isinstance(seeds, Iterable):
        raise ArgumentError("seeds must be a list with a seed for each message")
    return [checked_seed(seed, "each seed") for seed in seeds]


def _require_count(items: Sequence[Any], name: str, count: int) -> None:
    if len(items) != count:
        raise ArgumentError(f"{name} has {len(items)} entries, but there are {count} seeds")


def _laws(given: Any, name: str, count: int) -> list[Law]:
    if not isinstance(given, list | tuple):
        return [to_law(given, name)] * count
    _require_count(given, name, count)
    return [to_law(own, f"{name}[{message}]") for message, own in enumerate(given)]


def _sealed(
    groups: list[Group], seeds: list[int], settings: Settings, checksum: bool
) -> list[Message]:
    coded = encode_groups(groups, settings)
    # A group gives the same list of parts to messages with the same payload.
    distinct = {id(message.parts): message for message in coded}
    payloads = {identity: payload_of(message) for identity, message in distinct.items()}
    return [
        seal(message, payloads[id(message.parts)], seed, checksum)
        for message, seed in zip(coded, seeds, strict=True)
    ]
