"""What surrounds a payload: format versions, checks, and the frames of a stream."""

import struct
from binascii import crc_hqx

from codec.bits.payload import Reader
from codec.errors import DecodeError

VERSION_BITS = 4
MESSAGE_VERSION = 1
STREAM_VERSION = 8
STREAM_HEADER = bytes([STREAM_VERSION << VERSION_BITS])
CHECK_BYTES = 2
_MAX_LENGTH_BYTES = 5


def check(payload: bytes, seed: int, context: bytes) -> bytes:
    """CRC-16. It covers the length, since otherwise an appended zero byte would pass."""
    crc = crc_hqx(struct.pack(">QQ", len(payload), seed) + context, 0xFFFF)
    return crc_hqx(payload, crc).to_bytes(CHECK_BYTES)


def require_version(first_byte: int, wanted: int) -> None:
    version = first_byte >> VERSION_BITS
    if version == wanted:
        return
    if version == STREAM_VERSION:
        raise DecodeError("this starts like a stream, not a message: read it with StreamDecoder")
    if version == MESSAGE_VERSION:
        raise DecodeError("this starts like a message, not a stream: read it with decode_sample")
    raise DecodeError(f"format version {version} is unknown: damaged data, or a later format")


def open_message(data: bytes, seed: int, context: bytes, checksum: bool) -> Reader:
    payload = data[:-CHECK_BYTES] if checksum else data
    if not payload:
        raise DecodeError(f"{len(data)} bytes are too few for a message")
    require_version(data[0], MESSAGE_VERSION)
    if checksum and check(payload, seed, context) != data[-CHECK_BYTES:]:
        raise DecodeError(
            "the checksum fails: the message is damaged, or was made with another seed, "
            "another shape or family of p, or checksum=False"
        )
    return Reader(payload, VERSION_BITS)


def frame(payload: bytes, frame_check: bytes) -> bytes:
    """The payload's length in base 128, lowest digit first; the payload; its check."""
    digits, length = bytearray(), len(payload)
    while length >= 128:
        digits.append(128 | length & 127)
        length >>= 7
    return bytes([*digits, length]) + payload + frame_check


def split_frame(data: bytes | bytearray, start: int) -> tuple[bytes, bytes, int] | None:
    """The payload, check and end of the frame at `start`, or None if it is not all there."""
    length = 0
    for place, digit in enumerate(data[start : start + _MAX_LENGTH_BYTES]):
        length |= (digit & 127) << 7 * place
        if digit == 0 or (digit >= 128 and place == _MAX_LENGTH_BYTES - 1):
            raise DecodeError("a frame's length is malformed")
        if digit < 128:
            stop = start + place + 1 + length
            if stop + CHECK_BYTES > len(data):
                return None
            end = stop + CHECK_BYTES
            return bytes(data[stop - length : stop]), bytes(data[stop:end]), end
    return None
