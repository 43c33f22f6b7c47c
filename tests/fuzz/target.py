"""What a fuzz target is."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from codec import DecodeError

TARGETS = {}


@dataclass(frozen=True)
class Target:
    """`read` may raise `refusal` and nothing else. It accepts all that `examples()` gives."""

    read: Callable[[bytes], None]
    examples: Callable[[], list[bytes]]
    refusal: type[Exception] | tuple[()]

    def __call__(self, data):
        with warnings.catch_warnings(action="error"), contextlib.suppress(self.refusal):
            self.read(data)


def target(examples, refusal=DecodeError):
    def register(read):
        TARGETS[read.__name__] = Target(read, examples, refusal)
        return read

    return register


def pick(options, data):
    """The option that the first byte names, and the other bytes."""
    return options[int.from_bytes(data[:1]) % len(options)], data[1:]
