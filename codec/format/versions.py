"""The one table of formats, with their versions and checks.

Messages, streams, updates and reports start with a 4-bit version. The image codecs' files start
with a letter, and then such a version. Checkpoints and keys are text or JSON at the start.
"""

import zlib
from binascii import crc_hqx
from collections.abc import Callable
from typing import NamedTuple

from codec.errors import DecodeError

VERSION_BITS = 4


class Kind(NamedTuple):
    name: str
    advice: str  # For whoever has it, but asked for another kind.


ONE = Kind("a message of one distribution", "read it with decode_sample, and a p that is no dict")
DICT = Kind("a message of a dict", "read it with decode_sample, and a dict with its keys as p")
STEPS = Kind("a stream", "read it with StreamDecoder")
UPDATE = Kind("a federated update", "read it with codec.federated.decode_update")
REPORT = Kind("a report of GaussianMean", "read it with codec.privacy.GaussianMean")
KINDS = ONE, DICT, STEPS, UPDATE, REPORT


class Version(NamedTuple):
    tag: int
    kind: Kind
    check_bytes: int = 0  # At the end of a message or a frame. Updates and reports know their own.
    legacy: bool = False  # Read, and written nowhere.
    lean: bool = True  # Whether an empty range-coded section takes one bit, and no length.


MESSAGE_1 = Version(1, ONE, 2, legacy=True, lean=False)
MESSAGE_2 = Version(2, ONE, 2, legacy=True)
DICT_MESSAGE_3 = Version(3, DICT, 4, legacy=True)
MESSAGE = Version(4, ONE, 3)
DICT_MESSAGE = Version(5, DICT, 5)
STREAM_8 = Version(8, STEPS, 2, legacy=True, lean=False)
STREAM_9 = Version(9, STEPS, 2, legacy=True)
STREAM = Version(10, STEPS, 3)
UPDATE_11, UPDATE_12 = Version(11, UPDATE), Version(12, UPDATE, legacy=True)
REPORT_BY_DITHER, REPORT_BY_TRELLIS = Version(13, REPORT), Version(14, REPORT)
REPORT_15 = Version(15, REPORT, legacy=True, lean=False)

VERSIONS = {
    version.tag: version
    for version in (
        *(MESSAGE_1, MESSAGE_2, MESSAGE),
        *(DICT_MESSAGE_3, DICT_MESSAGE),
        *(STREAM_8, STREAM_9, STREAM),
        *(UPDATE_12, UPDATE_11),
        *(REPORT_15, REPORT_BY_DITHER, REPORT_BY_TRELLIS),
    )
}


class Lettered(NamedTuple):
    letter: bytes
    kind: Kind
    versions: tuple[int, ...]  # The last is the one written.
    check_of: Callable[[bytes], bytes]  # What a file ends with, from all before it.
    flags: int = 0  # The bits beside the version that tell it from a later row.

    @property
    def check_bytes(self) -> int:
        return len(self.check_of(b""))

    def start(self, flags: int = 0) -> bytes:
        return self.letter + bytes([self.versions[-1] << VERSION_BITS | flags])

    def closed(self, body: bytes) -> bytes:
        return body + self.check_of(body)

    def is_intact(self, data: bytes) -> bool:
        return self.check_of(data[: -self.check_bytes]) == data[-self.check_bytes :]


def _crc32(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)


def _crc16(body: bytes) -> bytes:
    return crc_hqx(body, 0xFFFF).to_bytes(2)


def _crc16_with_length(body: bytes) -> bytes:
    """Without the length, an appended zero byte would pass."""
    return _crc16((len(body) % 2**32).to_bytes(4) + body)


_IMAGE = Kind("an image that codec jscc compressed", "read it with codec jscc decompress")
_PHOTO = _IMAGE._replace(name="a photo that codec jscc compressed")
_SIGNAL = Kind("the header of a shared image's signal", "read it with codec.sharing")
_SHARED = Kind("a shared image", "read it with codec share unpack")
IMAGE_FILE = Lettered(b"J", _IMAGE, (1,), _crc16_with_length)
PHOTO_FILE = Lettered(b"P", _PHOTO, (1,), _crc32)
SHARED_FILE = Lettered(b"S", _SHARED, (1, 2), _crc32)
LETTERED = IMAGE_FILE, PHOTO_FILE, SHARED_FILE._replace(kind=_SIGNAL, flags=2), SHARED_FILE
# It stands before any of those that a passphrase has sealed.
SALT_HEADER, SALT_HEADER_BYTES = Lettered(b"K", Kind("a salt", ""), (1,), _crc16), 20
CHECKPOINT_VERSION = 1


def version_of(data: bytes | bytearray) -> Version | None:
    return VERSIONS.get(data[0] >> VERSION_BITS) if data else None


def require_kind(data: bytes | bytearray, wanted: Kind) -> Version:
    """The version that `data` starts with. If it is of another kind, the error says which."""
    if not data:
        raise DecodeError(f"0 bytes are too few for {wanted.name}")
    if (version := version_of(data)) is None:
        tag = data[0] >> VERSION_BITS
        raise DecodeError(f"format version {tag} is unknown: damaged data, or a later format")
    if version.kind != wanted:
        name, advice = version.kind
        raise DecodeError(f"this starts like {name}, not {wanted.name}: {advice}")
    return version
