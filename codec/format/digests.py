"""The check of a dict's message or an update, which can tell the key at which two ends differ.

Each leaf has a digest. The check is the xor of the digests, and then a CRC that covers them all. If
one leaf differs, the two ends' xors differ by just that leaf's change. So the receiver tries that
change at each key, and sees where the CRC then holds.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import xor
from typing import Literal, NamedTuple

# A leaf that only the receiver has, one that differs, or a place where the sender had one more.
Difference = tuple[Literal["extra", "changed", "missing"], int]


class Digests(NamedTuple):
    values: Sequence[int]
    width: int  # In bytes, of a digest and of the CRC.
    crc: Callable[[bytes, int], int]  # Goes on from a start, which stands for the payload.

    def check(self, start: int) -> bytes:
        return self._joined(
            reduce(xor, self.values, 0), self.crc(self._joined(*self.values), start)
        )

    def change(self, check: bytes) -> int:
        """0 if the leaves seem to be the sender's."""
        return reduce(xor, self.values, int.from_bytes(check[: self.width]))

    def difference(self, start: int, check: bytes) -> Difference | None:
        """The one that explains both halves of the sender's check. It takes quadratic time."""
        joined, change = self._joined(*self.values), self.change(check)

        def holds(at: int, removed: int, *added: int) -> bool:
            before, after = joined[: self.width * at], joined[self.width * (at + removed) :]
            crc = self.crc(before + self._joined(*added) + after, start)
            return self._joined(crc) == check[self.width :]

        for at, digest in enumerate(self.values):
            if digest == change and holds(at, 1):
                return "extra", at
            if holds(at, 1, digest ^ change):
                return "changed", at
        places = range(len(self.values) + 1)
        return next((("missing", at) for at in places if holds(at, 0, change)), None)

    def _joined(self, *words: int) -> bytes:
        return b"".join(word.to_bytes(self.width) for word in words)
