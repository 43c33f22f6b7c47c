"""The bytes of a compressed image. docs/format/jscc.md specifies them."""

import math
import secrets
import struct
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

import codec
from codec import format as bits
from codec.channels import noise_std
from codec.errors import DecodeError
from codec.format.versions import IMAGE_FILE
from codec.jscc.attribute.prior import CELLS_PER_UNIT, REACH, Prior
from codec.keys import Secret, opening_key, sealing_key, subkey, without_salt
from codec.learn.data.images import MAX_PIXELS
from codec.learn.envelope import TAG_BYTES, Envelope
from codec.util.checks import checked_number, require_choice

CODINGS = ("sample", "quantised")
LOWEST_SNR_DB, HIGHEST_SNR_DB = 0.0, 45.0
MAX_FILE_BYTES = 2**16

_QUANTISED, _HAS_SIZE = 1, 2
_ENVELOPE = Envelope(
    maker="codec jscc compressed",
    format=IMAGE_FILE,
    known_flags={1: _QUANTISED | _HAS_SIZE},
    fields=struct.Struct(">IB"),  # seed, scale or step
    key_purpose="jscc file",
    max_bytes=MAX_FILE_BYTES,
)
_SIZE = struct.Struct(">II")
_PRIVATE_LEVELS_PER_UNIT = 32
# From this ratio of spread to noise, 3 bits a symbol, a search saves next to nothing over an exact
# sample.
_EXACT_FROM, _TOLERANCE = 8, 0.01


@dataclass(frozen=True)
class Packed:
    """A file's `data`, its public part's length and, if that is sampled, its KL and `bias`."""

    data: bytes
    public_bytes: int
    kl_bits: float | None
    bias: float | None


@dataclass(frozen=True)
class Contents:
    """`private` is None without the key. `size` is None for an image of the model's own size."""

    public: Tensor
    private: Tensor | None
    size: tuple[int, int] | None
    grey: bool = False


def pack(
    contents: Contents, prior: Prior, digest: bytes, secret: Secret, coding: str, snr_db: float
) -> Packed:
    require_choice(coding, "coding", CODINGS)
    checked_number(snr_db, "snr_db", LOWEST_SNR_DB, HIGHEST_SNR_DB)
    key, salt_header = sealing_key(secret)
    # The seed also keeps two files of one image from having the same sealed part.
    seed, std = secrets.randbits(32), noise_std(snr_db)
    deviations = (contents.public - prior.mean).double().numpy(force=True)
    public, kl_bits, bias = b"", None, None
    if coding == "quantised":
        cells = round(math.sqrt(12) * std * CELLS_PER_UNIT)  # the same error as the noise
        model, reach = _table(prior, cells)
        symbols = np.rint(deviations * CELLS_PER_UNIT / cells).clip(-reach, reach)
        if len(symbols):
            writer = bits.Writer()
            writer.write_symbols(symbols.astype(np.int64) + reach, model)
            public = writer.to_bytes()
    else:
        cells = min(math.ceil(math.hypot(float(prior.spread), std) * CELLS_PER_UNIT), 255)
        if len(deviations):
            q, p = codec.Normal(deviations, std), _normal_prior(prior, cells)
            tolerance = 0 if _EXACT_FROM * std < prior.spread else _TOLERANCE
            message = codec.encode_sample(q, p, seed=seed, tolerance=tolerance, checksum=False)
            public, kl_bits, bias = message.data, float(message.kl_bits), message.bias

    flags = _QUANTISED * (coding == "quantised") + _HAS_SIZE * (contents.size is not None)
    body = _ENVELOPE.header(flags, digest, seed, cells)
    body += (_SIZE.pack(*contents.size) if contents.size else b"") + public
    assert contents.private is not None
    levels = (contents.private * _PRIVATE_LEVELS_PER_UNIT).round().clamp(-128, 127).to(torch.int8)
    key = _grey_key(key) if contents.grey else key
    data = salt_header + _ENVELOPE.close(body, levels.numpy(force=True).tobytes() or b"\0", key)
    return Packed(data, len(public), kl_bits, bias)


def unpack(
    data: bytes, prior: Prior, digest: bytes, secret: Secret | None, private: int
) -> Contents:
    """Check and read a file whose private part has `private` symbols."""
    body, flags, (seed, cells) = _ENVELOPE.open(without_salt(data), digest)
    start = _ENVELOPE.header_bytes + (_SIZE.size if flags & _HAS_SIZE else 0)
    end = len(body) - TAG_BYTES - max(private, 1)
    if end < start or cells == 0:
        raise DecodeError("the file is damaged: its header does not fit its length")
    size = _SIZE.unpack_from(body, _ENVELOPE.header_bytes) if flags & _HAS_SIZE else None
    if size and not 1 <= size[0] * size[1] <= MAX_PIXELS:
        raise DecodeError(f"the file states {size[1]} x {size[0]} pixels, which is past the limit")

    opened, grey = None, False
    if secret is not None:
        levels, grey = _unseal(body, end, opening_key(data, secret))
        opened = torch.tensor(np.frombuffer(levels[:private], np.int8)).to(prior.mean)
        opened /= _PRIVATE_LEVELS_PER_UNIT
    deviations = _read_public(body[start:end], prior, bool(flags & _QUANTISED), seed, cells)
    return Contents(prior.mean + deviations.to(prior.mean), opened, size, grey)


def _grey_key(key: bytes) -> bytes:
    """Which key opens a seal says whether the image is grey: a flag would show the colour label."""
    return subkey(key, "jscc grey image")


def _unseal(body: bytes, start: int, key: bytes) -> tuple[bytes, bool]:
    try:
        return _ENVELOPE.unseal(body, start, key), False
    except DecodeError:
        return _ENVELOPE.unseal(body, start, _grey_key(key)), True


def _read_public(data: bytes, prior: Prior, quantised: bool, seed: int, cells: int) -> Tensor:
    count = len(prior.mean)
    if count == 0:
        if data:
            raise DecodeError("the file is damaged: it has unread bytes")
        return torch.zeros(0)
    if quantised:
        (model, reach), reader = _table(prior, cells), bits.Reader(data)
        symbols = reader.read_symbols(count, model) - reach
        reader.finish()
        return torch.from_numpy(symbols * cells / CELLS_PER_UNIT)
    p = _normal_prior(prior, cells)
    sample = codec.decode_sample(data, p, seed=seed, checksum=False, max_elements=count)
    if sample.shape != (count,):
        raise DecodeError("the file is damaged: its public part has the wrong shape")
    return torch.from_numpy(sample)


def _normal_prior(prior: Prior, cells: int) -> "codec.Normal":
    return codec.Normal(np.zeros(len(prior.mean)), cells / CELLS_PER_UNIT)


def _table(prior: Prior, cells: int) -> tuple[bits.Model, int]:
    """The model of symbols from -reach to reach, each of which gathers `cells` stored counts."""
    reach = (REACH + cells // 2) // cells
    symbols = (np.arange(-REACH, REACH + 1) + cells // 2) // cells
    weights = np.ones(2 * reach + 1, np.int64)
    np.add.at(weights, symbols.clip(-reach, reach) + reach, prior.counts.numpy(force=True))
    frequencies = 1 + weights * (2**24 - len(weights)) // weights.sum()
    frequencies[reach] += 2**24 - frequencies.sum()
    return bits.Model(frequencies), reach
