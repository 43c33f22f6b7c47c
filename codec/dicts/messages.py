"""What surrounds a message's bodies: its version, and its checks.

A message ends with a *mark*, one byte that tells another prior, and then a check for damage.
"""

from collections.abc import Callable, Iterator, Sequence

from codec.dicts import check as dict_check
from codec.dicts.decoder import Body, bodies_of
from codec.dicts.leaves import Laws, Samples
from codec.errors import DecodeError
from codec.format.container import Check
from codec.format.payload import Reader, Writer
from codec.format.versions import DICT, DICT_MESSAGE, MESSAGE, ONE, VERSION_BITS, require_kind
from codec.rcc.body import DICT_LAYOUT, Layout
from codec.rcc.draft import Coded
from codec.rcc.planning.plans import Workers
from codec.rcc.prior_check import MARK_BYTES, PriorCheck, another_prior, other_classes
from codec.shared.philox import Source

_MARKS_AT_ONCE = 2**10


def opening(writer: Writer) -> Callable[[Layout], None]:
    """What writes a message's layout. A dict needs none, since its version tells."""
    return lambda layout: None if layout == DICT_LAYOUT else layout.write(writer)


def finished(writer: Writer, is_dict: bool) -> bytes:
    return writer.to_bytes((DICT_MESSAGE if is_dict else MESSAGE).tag, VERSION_BITS)


def payload_of(coded: Coded) -> bytes:
    writer = Writer(lean=True)
    coded.layout.write(writer)
    coded.write_body(writer)
    return finished(writer, is_dict=False)


def _check_of(marked: bytes, p: Laws, seed: int, context: bytes) -> bytes:
    if p.is_dict:
        return dict_check.check_of(marked, p, seed, context)
    return Check(seed, context + p.descriptions[()]).close(marked)


def _prior_check(
    p: Laws, samples: Sequence[Samples], seeds: Sequence[int], stacked: bool = False
) -> PriorCheck:
    check = PriorCheck(seeds)
    for path, law in p.leaves.items():
        check.probes.add(law, 0, stacked)
        if law.discrete:
            check.add_classes(law, [own[path] for own in samples])
    return check


def sealed(
    payloads: Sequence[bytes],
    p: Laws,
    samples: Sequence[Samples],
    seeds: Sequence[int],
    context: bytes,
    stack: Laws | None = None,
) -> list[bytes]:
    """Payloads with their checks. If each has its own p, `stack` has them all, and p is any one."""
    check = _prior_check(stack or p, samples, seeds, stack is not None)
    marked = map(bytes.__add__, payloads, check.marks(check.digests))
    return [own + _check_of(own, p, seed, context) for own, seed in zip(marked, seeds, strict=True)]


def marks_of(p: Laws, seeds: Sequence[int]) -> Iterator[bytes]:
    """What senders with exactly this continuous p wrote, found many at a time."""
    for start in range(0, len(seeds), _MARKS_AT_ONCE):
        check = _prior_check(p, [], seeds[start : start + _MARKS_AT_ONCE])
        yield from check.marks(check.digests)


class OpenMessage:
    """A message that has passed its check for damage."""

    def __init__(
        self, data: bytes, p: Laws, seed: int, checksum: bool, limit: int | None, context: bytes
    ) -> None:
        version = require_kind(data, DICT if p.is_dict else ONE)
        self.p, self._seed, self.mark, payload = p, seed, b"", data
        if checksum:
            if not (payload := data[: -version.check_bytes]):
                raise DecodeError(f"{len(data)} bytes are too few for a message")
            end = len(payload) + (0 if version.legacy else MARK_BYTES)
            self.mark = data[len(payload) : end]
            self._require_intact(data[:end], data[end:], context)
        self.reader = Reader(payload, VERSION_BITS, version.lean, version)
        self.reader.budget = p.budget(limit, len(data))

    def _require_intact(self, marked: bytes, check: bytes, context: bytes) -> None:
        if self.p.is_dict:
            dict_check.require_check(marked, check, self.p, self._seed, context)
        elif _check_of(marked, self.p, self._seed, context) != check:
            raise DecodeError(
                "the checksum fails: the message is damaged, or was made with another seed, "
                "another shape or family of p, another context, or checksum=False"
            )

    def bodies(self, workers: Workers) -> Iterator[Body]:
        layout = DICT_LAYOUT if self.p.is_dict else Layout.read(self.reader)
        yield from bodies_of(self.reader, layout, self.p, Source.of(self._seed), workers)
        self.reader.finish()

    def require_prior(self, samples: Samples) -> None:
        """`samples` need hold only the discrete leaves'."""
        if self.mark:
            check = _prior_check(self.p, [samples], [self._seed])
            if not check.accepts(self.mark, check.digests[0]):
                raise other_classes() if check.has_classes else another_prior()
