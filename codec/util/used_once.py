"""The one record of the secrets that this process has used, and what for.

A one-time secret, such as a key with its nonce and index, may serve the same call again, which
tells an observer nothing new, but no other call:

    use = Use(("pad", key, nonce), [fingerprint(settings, image) for image in batch], first_index)
    with claim([use], "this key, nonce and index have served another image: draw a new nonce"):
        return encrypt(batch)

The record holds keyed hashes, never secrets, of calls that succeeded. Past 64 MB it forgets what
was used longest ago. **It cannot see other processes**, or earlier runs of the same program. A
forked child knows what its parent had used by then, and neither learns of the other's later calls.
"""

import hashlib
import os
import secrets
import struct
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from codec._native import hash_rows
from codec.errors import ArgumentError

MOST_BYTES = 64 * 10**6
_HASH_BYTES = 8
_UNUSED = bytes(_HASH_BYTES)
_PAGE_INDICES = 64
_PAGE_BYTES = _PAGE_INDICES * _HASH_BYTES
_PAGE_OVERHEAD_BYTES = 320  # CPython's two objects, and their place in a growing OrderedDict.

# A page is a range of one secret's indices, filed under a hash of the secret plus the range's
# number. For each index up to the last one used, it holds a hash of the purpose, or `_UNUSED`.
_Pages = dict[int, bytes]


class Use(NamedTuple):
    """Index `first_index + i` of `secret` serves `purposes[i]` under these `settings`.

    The parts of `secret` are as for `fingerprint`. The first names its kind, so that kinds differ.
    Purposes are of one length: fingerprints, or the rows of an array of bytes.
    """

    secret: tuple[Any, ...]
    purposes: Sequence[bytes] | NDArray[np.uint8]
    first_index: int = 0
    settings: str = ""


class _Record:
    def __init__(self) -> None:
        self.key = secrets.token_bytes(32)
        self.pages: OrderedDict[int, bytes] = OrderedDict()  # The oldest first.
        self.size = 0
        self.running: dict[object, _Pages] = {}  # The claims of calls that have not ended.

    def conflicts_with(self, claimed: _Pages) -> bool:
        return any(
            _merged(pages[name], claimed[name]) is None
            for pages in (self.pages, *self.running.values())
            for name in claimed.keys() & pages.keys()
        )

    def keep(self, claimed: _Pages) -> None:
        for name in claimed.keys() & self.pages.keys():
            self.pages.move_to_end(name)
            earlier = self.pages[name]
            claimed[name] = _merged(earlier, claimed[name]) or earlier
            self.size -= _PAGE_OVERHEAD_BYTES + len(earlier)
        self.pages.update(claimed)
        self.size += _PAGE_OVERHEAD_BYTES * len(claimed) + sum(map(len, claimed.values()))
        while self.size > MOST_BYTES:
            self.size -= _PAGE_OVERHEAD_BYTES + len(self.pages.popitem(last=False)[1])


_record, _lock = _Record(), threading.Lock()
if hasattr(os, "register_at_fork"):
    # Else a child could inherit the lock from a thread that it does not have.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def fingerprint(*parts: Any) -> bytes:
    """32 bytes that stand for strings and contiguous buffers, under a key of this process's own.

    Only a buffer's bytes count: give an array's shape and dtype as a string beside it.
    """
    digest = hashlib.blake2b(key=_record.key, digest_size=32)
    for part in parts:
        view = memoryview(part.encode() if isinstance(part, str) else part)
        digest.update(view.nbytes.to_bytes(8))
        digest.update(view)
    return digest.digest()


@contextmanager
def claim(uses: Iterable[Use], refusal: str) -> Iterator[None]:
    """Raise `ArgumentError(refusal)` if any index of `uses` has served another purpose.

    Other threads are refused from the start of the block. If it raises, nothing was used.
    """
    record, ticket = _record, object()
    claimed = _pages_of(uses)
    del uses  # They may hold a copy of a large photo.
    try:
        with _lock:
            if claimed is None or record.conflicts_with(claimed):
                raise ArgumentError(refusal)
            record.running[ticket] = claimed
        yield
        with _lock:
            record.keep(claimed)
    finally:
        with _lock:
            record.running.pop(ticket, None)


def start_afresh() -> None:
    """For tests: be as a new process, with an empty record and other fingerprints."""
    global _record
    _record = _Record()


def _pages_of(uses: Iterable[Use]) -> _Pages | None:
    """None if the uses conflict with each other."""
    pages: _Pages = {}
    for own in (_pages_of_one(use) for use in uses if len(use.purposes)):
        for name in own.keys() & pages.keys():
            if (merged := _merged(pages[name], own[name])) is None:
                return None
            own[name] = merged
        pages |= own
    return pages


def _pages_of_one(use: Use) -> _Pages:
    """A hash covers its secret and index, so the record does not show which calls were alike."""
    secret, purposes, first_index, settings = use
    if not isinstance(purposes, np.ndarray):
        purposes = np.frombuffer(b"".join(purposes), np.uint8).reshape(len(purposes), -1)
    hidden = fingerprint(*secret)
    key = struct.unpack_from("QQ", fingerprint(hidden, settings))
    number, skipped = divmod(first_index, _PAGE_INDICES)
    hashes = _UNUSED * skipped + hash_rows(key, first_index, purposes).tobytes()
    first_name = int.from_bytes(hidden[:16]) + number
    return dict(enumerate(_split(hashes, _PAGE_BYTES), first_name))


def _merged(first: bytes, second: bytes) -> bytes | None:
    """One page with the uses of both, or None if they give some index two purposes."""
    if second.startswith((first, bytes(len(first)))):  # The usual case: it only adds to the end.
        return first + second[len(first) :]
    merged, hashes = [], (_split(first, _HASH_BYTES), _split(second, _HASH_BYTES))
    for one, other in zip_longest(*hashes, fillvalue=_UNUSED):
        if one != other and _UNUSED not in (one, other):
            return None
        merged.append(other if one == _UNUSED else one)
    return b"".join(merged)


def _split(data: bytes, size: int) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]
