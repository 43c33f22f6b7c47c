"""The check at an update's end. Each leaf has a digest of its key and shape."""

import struct
import zlib
from collections.abc import Mapping

from codec.errors import DecodeError
from codec.federated.tensors import Leaf
from codec.format.digests import Difference, Digests
from codec.format.payload import Reader
from codec.format.versions import VERSION_BITS
from codec.util.structures import Path, describe

_CRC_BYTES = 4
_MOST_KEYS_TRIED = 4096  # The time grows with their square.


class _PayloadReader(Reader):
    """Ends before the check. To cut that off would copy the data, and add to the peak of memory."""

    def __init__(self, data: bytes, check_size: int) -> None:
        super().__init__(data, VERSION_BITS, lean=True)
        self._check_size = check_size
        if self.raw.position != VERSION_BITS + 1:
            raise DecodeError("an update has no range-coded section")

    def finish(self) -> None:
        padding = self.raw.remaining - 8 * self._check_size
        if not 0 <= padding < 8 or self.raw.read(padding):
            raise DecodeError("the update's last chunk does not end where its check starts")


class Check:
    def __init__(self, leaves: Mapping[Path, Leaf], seed: int) -> None:
        self._names, self._seed = [leaf.name for leaf in leaves.values()], seed
        digests = [zlib.crc32(describe({path: leaf.shape})) for path, leaf in leaves.items()]
        self._digests = Digests(digests, _CRC_BYTES, zlib.crc32)
        self._has_xor = len(leaves) > 1  # A lone leaf leaves no key to find.
        self.size = _CRC_BYTES * (1 + self._has_xor)

    def _start(self, payload: bytes | memoryview) -> int:
        return zlib.crc32(payload, zlib.crc32(struct.pack(">QQ", self._seed, len(payload))))

    def of(self, payload: bytes | memoryview) -> bytes:
        return self._digests.check(self._start(payload))[-self.size :]

    def opened(self, data: bytes) -> Reader:
        payload, check = memoryview(data)[: -self.size], data[-self.size :]
        if payload and self.of(payload) == check:
            return _PayloadReader(data, self.size)
        cause = "is damaged, or was made with another seed"
        if not (payload and self._has_xor):
            cause += ", or for other keys or shapes than those of `like`"
        elif self._digests.change(check):
            cause = "is damaged, or differs from `like` in several keys or shapes"
            may_search = len(self._names) <= _MOST_KEYS_TRIED
            if may_search and (found := self._digests.difference(self._start(payload), check)):
                cause = self._described(found)
        raise DecodeError(f"the checksum fails: the update {cause}")

    def _described(self, difference: Difference) -> str:
        (kind, at), names = difference, self._names
        if kind == "extra":
            return f"has no {names[at]}"
        if kind == "changed":
            return f"has another key or shape in place of {names[at]}"
        place = f"just before {names[at]}" if at < len(names) else f"after {names[-1]}"
        return f"has a key that `like` lacks, which sorts {place}"
