"""Where the pad and the noise come from: ChaCha states that every backend expands alike."""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from numpy.typing import NDArray

from codec.channels.transforms import refuse_to_record, uncompiled
from codec.errors import ArgumentError
from codec.keys import NONCE_BYTES, check_key, subkey
from codec.util.checks import checked_number, checked_seed

State = tuple[int, ...]
PAD_WORDS_PER_BLOCK = 32
NORMALS_PER_BLOCK = 16
_CHACHA_CONSTANT = b"expand 32-byte k"
_MAX_SNR_DB = 200


def noise_std(snr_db: float) -> float:
    """The standard deviation of the noise on each real symbol of unit power."""
    if not (isinstance(snr_db, Real) and snr_db == math.inf):  # which means no noise
        checked_number(snr_db, "snr_db", -_MAX_SNR_DB)
    return math.pow(10, -snr_db / 20)


def capacity_bits(snr_db: float) -> float:
    """The Gaussian channel's capacity per real symbol."""
    variance = noise_std(snr_db) ** 2
    return math.log2(1 + 1 / variance) / 2 if variance else math.inf


def chacha_state(key: bytes, counter: int, nonce: bytes) -> State:
    return struct.unpack("<16I", _CHACHA_CONSTANT + key + struct.pack("<I", counter) + nonce)


def keystream(state: Iterable[int], blocks: int) -> NDArray[np.uint32]:
    """Consecutive ChaCha20 blocks as words [blocks, 16], straight from `cryptography`."""
    packed = struct.pack("<16I", *state)
    cipher = Cipher(algorithms.ChaCha20(packed[16:48], packed[48:]), mode=None)
    return np.frombuffer(cipher.encryptor().update(bytes(64 * blocks)), "<u4").reshape(blocks, 16)


@dataclass(frozen=True)
class Pad:
    """The keystream of a batch: row i uses the pad at `first_index + i`."""

    key: bytes = field(repr=False)
    nonce: bytes
    first_index: int = 0

    def __post_init__(self) -> None:
        check_key(self.key)
        if not isinstance(self.nonce, bytes | bytearray) or len(self.nonce) != NONCE_BYTES:
            raise ArgumentError(f"a key needs a nonce of {NONCE_BYTES} bytes, new for each batch")
        checked_seed(self.first_index, "first_index")

    @staticmethod
    def row_blocks(width: int) -> int:
        return -(-width // PAD_WORDS_PER_BLOCK)

    def state(self, rows: int, width: int) -> State:
        """The ChaCha20 state of the first block. Each row starts on a block of its own."""
        refuse_to_record()
        blocks = self.row_blocks(width)
        first = int(self.first_index)
        if (first + max(rows, 1)) * blocks > 2**32:
            raise ArgumentError(
                "first_index runs past the end of this nonce's pad: use a new nonce"
            )
        return chacha_state(self._secret, first * blocks, self.nonce)

    @cached_property
    def _secret(self) -> bytes:
        return subkey(self.key, "channel pad")

    @uncompiled
    def words(self, rows: int, width: int) -> torch.Tensor:
        """The 16-bit pad words as int32 [rows, width]."""
        stride = width + -width % PAD_WORDS_PER_BLOCK
        blocks = rows * stride // PAD_WORDS_PER_BLOCK
        stream = keystream(self.state(rows, width), blocks).view("<u2")
        return torch.from_numpy(stream.reshape(rows, stride)[:, :width].astype(np.int32))


@dataclass(frozen=True)
class Noise:
    """Gaussian noise at `snr_db`. Each pair of `seed` and `draw` gives independent noise."""

    snr_db: float
    seed: int = 0
    draw: int = 0

    def __post_init__(self) -> None:
        noise_std(self.snr_db)
        checked_seed(self.seed, "seed")
        checked_seed(self.draw, "draw")

    @property
    def std(self) -> float:
        return noise_std(self.snr_db)

    def state(self) -> State:
        """The ChaCha8 state of the first block: the seed is the key, the draw the nonce."""
        refuse_to_record()
        return chacha_state(struct.pack("<Q24x", self.seed), 0, struct.pack("<4xQ", self.draw))
