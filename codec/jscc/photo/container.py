"""The bytes of a compressed photo. docs/format/jscc.md specifies them.

A file is as long as the channel's capacity allows, whatever the photo: its length gives no more
away than the number of symbols does. The encoder takes the finest step that fits.
"""

import bisect
import math
import secrets
import struct
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from codec import format as bits
from codec.channels import capacity_bits
from codec.errors import ArgumentError, DecodeError
from codec.format.versions import PHOTO_FILE
from codec.jscc.photo.codeword import EXTRA_SYMBOLS, HIGHEST_GAIN, LOWEST_GAIN
from codec.jscc.photo.layout import HIGHEST_RATIO, LOWEST_RATIO, Layout, checked_snr
from codec.keys import Secret, opening_key, without_salt
from codec.learn.envelope import Envelope

MAX_FILE_BYTES = 2**25

_ENVELOPE = Envelope(
    maker="the photo model compressed",
    format=PHOTO_FILE,
    known_flags={1: 0},
    fields=struct.Struct(">QHHIh"),  # salt, height, width, symbols, hundredths of a dB
    key_purpose="jscc photo file",
    max_bytes=MAX_FILE_BYTES,
)
_SECRET = struct.Struct(">BfffI")  # colours, gain, step, noise, the payload's length
_LARGEST_LEVEL = 255
_STEPS = 2 ** (np.arange(512) / 32 - 4)  # the last rounds nearly every symbol to zero
# The first planes hold the blocks' mean colours, whose errors `emphasis.restore` turns up.
_FINE_PLANES, _FINE_STEP = 3, 0.5
# Rounding has already removed the small symbols, which a decoder shrinks when it hears of noise.
_NOISE_TOLD = 0.25
_SPARE_BYTES = 8  # for the payload's own length and its end, which a tiny photo has no room for
_LARGEST_STEP, _LARGEST_NOISE = 2.0**12, 1.0


@dataclass(frozen=True)
class Contents:
    """A `code` [M - 2] at unit power, made for `snr_db`, and the power of the `noise` on it."""

    layout: Layout
    snr_db: float
    colours: int
    code: Tensor
    gain: float
    noise: float = 0.0


def pack(contents: Contents, digest: bytes, key: bytes) -> bytes:
    layout, code = contents.layout, contents.code.numpy(force=True).copy()
    code[: _FINE_PLANES * layout.blocks] /= _FINE_STEP
    room = math.floor(layout.symbols * capacity_bits(contents.snr_db) / 8)
    room += math.ceil(layout.planes) + _SPARE_BYTES

    @cache
    def payload(step: float) -> bytes:
        return _write_levels(np.rint(code / step).astype(np.int32), layout)

    steps = _STEPS[np.abs(code).max() / _LARGEST_LEVEL < _STEPS].tolist()
    step = steps[bisect.bisect_left(steps, True, key=lambda step: len(payload(step)) <= room)]
    rounded = _code_of(np.rint(code / step), step, layout)
    noise = _NOISE_TOLD * float((rounded - contents.code.cpu()).square().mean())
    gain = min(contents.gain, HIGHEST_GAIN)
    secret = _SECRET.pack(contents.colours, gain, step, noise, len(payload(step)))
    # The salt keeps two files of one photo from being equal.
    fields = secrets.randbits(64), layout.height, layout.width, layout.symbols
    header = _ENVELOPE.header(0, digest, *fields, round(100 * contents.snr_db))
    return _ENVELOPE.close(header, secret + payload(step).ljust(room, b"\0"), key)


def is_photo_file(data: bytes) -> bool:
    return without_salt(data).startswith(PHOTO_FILE.letter)


def stated_size(data: bytes, digest: bytes) -> tuple[int, int]:
    """The photo's height and width, which need no key."""
    _, _, (_, height, width, _, _) = _ENVELOPE.open(without_salt(data), digest)
    return height, width


def unpack(data: bytes, digest: bytes, key: Secret) -> Contents:
    body, _, (_, height, width, symbols, hundredths) = _ENVELOPE.open(without_salt(data), digest)
    secret = _ENVELOPE.unseal(body, _ENVELOPE.header_bytes, opening_key(data, key))
    try:
        snr_db = checked_snr(hundredths / 100)
        fewest, most = (Layout.of((height, width), r) for r in (LOWEST_RATIO, HIGHEST_RATIO))
    except ArgumentError as error:
        raise DecodeError(f"the file is damaged: {error}") from None
    # No SNR gives less than a quarter of a bit a symbol, so a short file cannot ask for much work.
    if not fewest.symbols <= symbols <= most.symbols or len(secret) < _SECRET.size + symbols // 32:
        raise DecodeError(f"the file is damaged: {symbols:,} symbols fit neither it nor its size")
    colours, gain, step, noise, length = _SECRET.unpack_from(secret)
    payload, padding = secret[_SECRET.size :][:length], secret[_SECRET.size + length :]
    if not (
        colours in (1, 3)
        and LOWEST_GAIN / 2 <= gain <= HIGHEST_GAIN
        and 0 < step <= _LARGEST_STEP
        and 0 <= noise <= _LARGEST_NOISE
        and len(payload) == length
        and padding.count(0) == len(padding)
    ):
        raise DecodeError("the file is damaged: its sealed part holds what no encoder writes")
    layout = Layout(height, width, symbols)
    code = _code_of(_read_levels(payload, layout), step, layout)
    return Contents(layout, snr_db, colours, code, gain, noise)


def _code_of(levels: NDArray[np.float32], step: float, layout: Layout) -> Tensor:
    code = torch.from_numpy(levels) * step
    code[: _FINE_PLANES * layout.blocks] *= _FINE_STEP
    return code


def _write_levels(levels: NDArray[np.int32], layout: Layout) -> bytes:
    writer = bits.Writer()
    for start in range(0, len(levels), layout.blocks):
        plane = levels[start : start + layout.blocks]
        decay = _likeliest_decay(float(np.abs(plane).mean()))
        writer.raw.write(decay, 8)
        writer.write_symbols(plane + _LARGEST_LEVEL, _table(decay))
    return writer.to_bytes()


def _read_levels(payload: bytes, layout: Layout) -> NDArray[np.float32]:
    reader, levels = bits.Reader(payload), np.empty(layout.symbols - EXTRA_SYMBOLS, np.float32)
    for start in range(0, len(levels), layout.blocks):
        plane = levels[start : start + layout.blocks]
        plane[:] = reader.read_symbols(len(plane), _table(reader.raw.read(8))) - _LARGEST_LEVEL
    reader.finish()
    return levels


def _likeliest_decay(mean_size: float) -> int:
    """In 256ths. With probabilities as r^|k|, the mean of |k| is 2r / (1 - r^2)."""
    return min(255, round(256 * mean_size / (1 + math.hypot(1, mean_size))))


@cache
def _table(decay: int) -> bits.Model:
    """Levels from -255 to 255, each `decay` / 256 as likely as its neighbour nearer zero."""
    side = [2**30]
    for _ in range(_LARGEST_LEVEL):
        side.append(side[-1] * decay // 256)
    weights = np.array(side[:0:-1] + side)
    frequencies = 1 + weights * (2**24 - len(weights)) // weights.sum()
    frequencies[_LARGEST_LEVEL] += 2**24 - frequencies.sum()
    return bits.Model(frequencies)
