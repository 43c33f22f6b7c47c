"""The bytes of a shared image. docs/format/sharing.md specifies them."""

import secrets
import struct
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from codec import format as bits
from codec.errors import ArgumentError, DecodeError
from codec.format.versions import SHARED_FILE, VERSION_BITS
from codec.keys import subkey, without_salt
from codec.learn.data.images import check_size
from codec.learn.envelope import TAG_BYTES, Envelope
from codec.sharing import fixed_length
from codec.sharing.config import Config
from codec.sharing.entropy import EntropyCoder, unpack_flags
from codec.sharing.search_keys import search_key
from codec.sharing.statistics import Statistics
from codec.sharing.tones import Snap

MAX_SIDE = 2**16 - 1
MAX_CODE_ENTRIES = 2**27
MAX_FILE_BYTES = 2**29
GAIN_STEPS = 256

_ONE_PLANE, _NO_VALUES, _SEALED, _EQUAL_PLANES = 1, 2, 4, 8
_COLOUR_FLAGS = _ONE_PLANE | _EQUAL_PLANES
_ENVELOPE = Envelope(
    maker="codec shared",
    format=SHARED_FILE,
    known_flags={1: _ONE_PLANE | _NO_VALUES, 2: _COLOUR_FLAGS | _NO_VALUES | _SEALED},
    fields=struct.Struct(">HHH"),  # height, width, decoys
    key_purpose="sharing file",
    max_bytes=MAX_FILE_BYTES,
)
_OUTER = replace(_ENVELOPE, key_purpose="sharing cover")
_GAIN_BITS = 16
# AES-SIV bears a repeated nonce: it then shows only whether the two files are the same.
_NONCE_BYTES = 8
_END_MARK = 0x80  # With the colour flags, the byte that zeros follow up to the fixed length.
_COVER_BYTES = _NONCE_BYTES + TAG_BYTES + 1
# A sealed file's length over a usual public one's. The smallest public files are some 8% under
# the usual, and this keeps a sealed one within 25% of those too.
_GROWTH = 1.15
_LEAST_ROOM = 1.02  # over the usual payload, for a model so small that the cover takes the growth


@dataclass(frozen=True)
class Public:
    """What the search key opens: the image's `shape`, and int8 `levels` [all groups, length].

    An image of three equal planes `is_grey`, as one of one plane is. Where the values travel over a
    channel, `gain` is their root mean square in 1/256, and the levels only mark the positions.
    """

    shape: tuple[int, int, int]
    is_grey: bool
    levels: NDArray[np.int8]
    gain: int | None = None


@dataclass(frozen=True)
class Secret:
    """What only the key opens: which public entries are true, and each group's scale."""

    mask: NDArray[np.bool_]
    scales: NDArray[np.uint8]
    snap: Snap


@dataclass(frozen=True)
class Header:
    """What anyone can read of any file. `body` is the file without its salt and checksum."""

    body: bytes
    version: int
    flags: int
    size: tuple[int, int]
    groups: int
    entries: int

    @property
    def is_sealed(self) -> bool:
        return bool(self.flags & _SEALED)

    @property
    def is_signal(self) -> bool:
        return bool(self.flags & _NO_VALUES)


class Container:
    """Writes and reads the files of the model with this `digest`."""

    def __init__(self, config: Config, digest: bytes, statistics: Statistics) -> None:
        self._config, self._digest = config, digest
        self._entropy = EntropyCoder(config, statistics)

    def count_groups(self, height: int, width: int) -> int:
        """The groups of an image of that size, which must be within the limits."""
        check_size(height, width)
        rows, columns = self._config.tiles(height, width)
        groups = rows * columns * self._config.groups
        if max(height, width) > MAX_SIDE or groups * self._config.length > MAX_CODE_ENTRIES:
            raise ArgumentError(
                f"the image is {width} x {height}; the limits are {MAX_SIDE:,} pixels on a side"
                f" and {MAX_CODE_ENTRIES:,} entries in its code"
            )
        return groups

    def write(self, public: Public, secret: Secret, key: bytes, *, sealed: bool) -> bytes:
        """A sealed file is a public one, filled up to a fixed length and encrypted again."""
        channels, height, width = public.shape
        entries, is_signal = int(np.count_nonzero(public.levels[0])), public.gain is not None
        decoys = entries - self._config.sparsity
        colours = _ONE_PLANE if channels == 1 else _EQUAL_PLANES * public.is_grey
        flags = _NO_VALUES * is_signal | (_SEALED if sealed else colours)
        start = _ENVELOPE.header(flags, self._digest, height, width, decoys)
        plain = secret.scales.tobytes() + (np.packbits(secret.mask).tobytes() if decoys else b"")
        plain += bytes([secret.snap.black << 4 | secret.snap.white])
        if not sealed:
            return _ENVELOPE.close(start + self._payload(public, entries, False), plain, key)

        start += secrets.token_bytes(_NONCE_BYTES)
        room = self._room(len(public.levels), entries, len(plain), is_signal)
        if is_signal:
            payload = self._payload(public, entries, True)
        else:
            payload = fixed_length.write_code(self._entropy, public.levels, entries, room)
        inner = _ENVELOPE.close(start + payload, plain, key)[len(start) : -SHARED_FILE.check_bytes]
        filled = inner + bytes([_END_MARK | colours]) + bytes(room - len(payload))
        return _OUTER.close(start, filled, _cover_key(key, is_signal))

    def header(self, data: bytes) -> Header:
        """Check all that needs no key."""
        data = without_salt(data)
        body, flags, (height, width, decoys) = _ENVELOPE.open(data, self._digest)
        try:
            groups = self.count_groups(height, width)
        except ArgumentError as error:
            raise DecodeError(f"the file states a size past the limits: {error}") from None
        entries = self._config.sparsity + decoys
        return Header(body, data[1] >> VERSION_BITS, flags, (height, width), groups, entries)

    def read(
        self, header: Header, key: bytes | None, *, whole: bool
    ) -> tuple[Public, Secret | None]:
        """Unless `whole`, the seal stays shut: a search key will do, or for a public file none."""
        body, start, colours = header.body, _ENVELOPE.header_bytes, header.flags
        if header.is_sealed:
            start += _NONCE_BYTES
            inner, colours = _uncovered(header, start, key)
            body = body[:start] + inner
        end = len(body) - TAG_BYTES - self._secret_bytes(header)
        if header.entries > self._config.length or end <= start:
            raise DecodeError("the file is damaged: its header does not fit its length")
        secret = None
        if whole and key is not None:
            secret = self._secret(header, _ENVELOPE.unseal(body, end, key))

        reader, gain = bits.Reader(body[start:end]), None
        if header.is_sealed and not header.is_signal:
            levels = fixed_length.read_code(self._entropy, reader, header.groups, header.entries)
        else:
            tables = self._tables(header.entries, header.is_sealed)
            levels = self._entropy.read_positions(reader, header.groups, header.entries, tables)
            if header.is_signal:
                gain = reader.raw.read(_GAIN_BITS)
            else:
                self._entropy.read_values(reader, levels)
        reader.finish()
        shape = 1 if colours & _ONE_PLANE else 3, *header.size
        return Public(shape, bool(colours & _COLOUR_FLAGS), levels, gain), secret

    def _payload(self, public: Public, entries: int, sealed: bool) -> bytes:
        """That of a public file, or of a signal."""
        writer = bits.Writer()
        self._entropy.write_positions(writer, public.levels, self._tables(entries, sealed))
        if public.gain is None:
            self._entropy.write_values(writer, public.levels)
        else:
            writer.raw.write(public.gain, _GAIN_BITS)
        return writer.to_bytes()

    def _tables(self, entries: int, sealed: bool) -> list[bits.Model]:
        return (self._entropy.flat_tables if sealed else self._entropy.usual_tables)(entries)

    def _room(self, groups: int, entries: int, secret_bytes: int, is_signal: bool) -> int:
        """The bytes for a sealed payload. No argument depends on what the image shows."""
        if is_signal:
            return self._entropy.flat_bytes(groups, entries) + _GAIN_BITS // 8
        usual = fixed_length.usual_bytes(self._entropy, groups, entries)
        rest = _ENVELOPE.header_bytes + TAG_BYTES + secret_bytes + SHARED_FILE.check_bytes
        left = int(_GROWTH * (usual + rest)) - rest - _COVER_BYTES
        return max(left, int(_LEAST_ROOM * usual) + 2)

    def _mask_bytes(self, header: Header) -> int:
        has_decoys = header.entries > self._config.sparsity
        return -(-header.groups * header.entries // 8) if has_decoys else 0

    def _secret_bytes(self, header: Header) -> int:
        return header.groups + self._mask_bytes(header) + (header.version > 1)

    def _secret(self, header: Header, plain: bytes) -> Secret:
        groups, count = header.groups, header.groups * header.entries
        end = groups + self._mask_bytes(header)
        mask = unpack_flags(plain[groups:end], count) if end > groups else np.ones(count, np.bool_)
        if (mask.reshape(groups, -1).sum(axis=1) != self._config.sparsity).any():
            raise DecodeError("the file is damaged: its mask has the wrong number of entries")
        snap = Snap(*divmod(int.from_bytes(plain[end:]), 16))
        return Secret(mask, np.frombuffer(plain[:groups], np.uint8).copy(), snap)


def _cover_key(key: bytes, is_signal: bool) -> bytes:
    """A signal cannot be searched and need have no decoys, so the search key does not open it."""
    return subkey(key, "sharing signal") if is_signal else search_key(key)


def _uncovered(header: Header, start: int, key: bytes | None) -> tuple[bytes, int]:
    """The payload and the seal of a sealed file, and its colour flags."""
    if key is None:
        raise DecodeError(
            "the file is sealed: give codec.sharing.search_key(key) as the next argument, or"
            " --key-file to a command. A file that anyone can search needs public=True"
        )
    filled = _OUTER.unseal(header.body, start, _cover_key(key, header.is_signal)).rstrip(b"\0")
    if int.from_bytes(filled[-1:]) & ~_COLOUR_FLAGS != _END_MARK:
        raise DecodeError("the file is damaged: its padding has no mark")
    return filled[:-1], filled[-1]
