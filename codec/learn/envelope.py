"""What the codecs' files have in common: a header, a sealed part and a checksum.

letter | version and flags | model | the codec's fields | public part | sealed part | checksum
"""

import struct
from collections.abc import Mapping
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from codec.errors import DecodeError
from codec.format.versions import VERSION_BITS, Lettered
from codec.keys import subkey

TAG_BYTES = 16
_NAME_BYTES = 4  # of the model's digest
_START = struct.Struct(f">cB{_NAME_BYTES}s")  # letter, version and flags, model


@dataclass(frozen=True)
class Envelope:
    """One format. `maker` ends the sentence "this is not an image that ..."."""

    maker: str
    format: Lettered
    known_flags: Mapping[int, int]  # For each version.
    fields: struct.Struct
    key_purpose: str
    max_bytes: int

    @property
    def header_bytes(self) -> int:
        return _START.size + self.fields.size

    def header(self, flags: int, digest: bytes, *fields: int) -> bytes:
        return self.format.start(flags) + digest[:_NAME_BYTES] + self.fields.pack(*fields)

    def close(self, public: bytes, secret: bytes, key: bytes) -> bytes:
        """A whole file. The seal also vouches for `public`, which starts with the header."""
        return self.format.closed(public + self._cipher(key).encrypt(secret, [public]))

    def open(self, data: bytes, digest: bytes) -> tuple[bytes, int, tuple[int, ...]]:
        """Check what needs no key. Gives the file without its checksum, its flags and fields."""
        if data[:1] != self.format.letter or len(data) > self.max_bytes:
            raise DecodeError(f"this is not an image that {self.maker}, or it is damaged")
        if len(data) < self.header_bytes + TAG_BYTES + self.format.check_bytes:
            raise DecodeError("the file is damaged: it is cut short")
        _, second, model = _START.unpack_from(data)
        version, flags = divmod(second, 2**VERSION_BITS)
        if version not in self.format.versions or flags & ~self.known_flags[version]:
            raise DecodeError("the file is damaged, or has a later format: upgrade codec")
        if not self.format.is_intact(data):
            raise DecodeError("the file is damaged: its checksum fails")
        if model != (ours := digest[:_NAME_BYTES]):
            raise DecodeError(
                f"wrong model: the file needs {model.hex()}, and this one is {ours.hex()}"
            )
        return data[: -self.format.check_bytes], flags, self.fields.unpack_from(data, _START.size)

    def unseal(self, body: bytes, start: int, key: bytes) -> bytes:
        """The secret, whose sealed form runs from `start` to the end of `body`."""
        try:
            return self._cipher(key).decrypt(body[start:], [body[:start]])
        except InvalidTag:
            raise DecodeError("wrong key, or the file was altered") from None

    def _cipher(self, key: bytes) -> AESSIV:
        return AESSIV(subkey(key, self.key_purpose, 64))
