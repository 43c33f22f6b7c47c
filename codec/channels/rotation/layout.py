"""How a codeword is cut up, and which secret each piece takes. Every backend follows this."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codec.channels.streams import Pad, chacha_state, keystream
from codec.channels.transforms import refuse_to_record
from codec.errors import ArgumentError
from codec.keys import subkey

Words = NDArray[np.uint32]
BLOCK = 512  # the most symbols in a block
TILE = 512  # the bits of one ChaCha block
ROUNDS = 4  # the first three take one symbol to 512^3 places
MAX_SYMBOLS = 2**31 - 1
_SIGNS, _NORMALS = 1, 2


class Run(NamedTuple):
    """`count` pieces of `size` symbols, side by side from `column` on, numbered from `number`."""

    number: int
    column: int
    count: int  # type: ignore[assignment]  # it hides tuple.count
    size: int

    @property
    def end(self) -> int:
        return self.column + self.count * self.size


def tiles(width: int) -> list[Run]:
    """Whole tiles, and then one over the last symbols if any were left out."""
    whole = Run(0, 0, width // TILE, TILE)
    return [whole] if whole.end == width else [whole, Run(whole.count, width - TILE, 1, TILE)]


def blocks(width: int) -> list[Run]:
    """As few blocks as can be, the longer ones first: 1,027 symbols are 343, 342 and 342."""
    if width == 0:
        return []
    count = -(-width // BLOCK)
    size, longer = divmod(width, count)
    first = Run(0, 0, longer, size + 1)
    return [run for run in (first, Run(longer, first.end, count - longer, size)) if run.count]


class Secrets(NamedTuple):
    """For each row: a stride and a start for each round's shuffle, and two ChaCha20 states."""

    walks: Words  # [rounds, B, 2]
    signs: Words  # [B, 16]
    normals: Words  # [B, 16]


def secrets(pad: Pad, rows: int, width: int) -> Secrets:
    """One ChaCha20 block for each row holds that row's own key and its shuffles."""
    refuse_to_record()
    if width > MAX_SYMBOLS:
        raise ArgumentError(f"a codeword may have {MAX_SYMBOLS:,} real symbols, not {width:,}")
    if pad.first_index + max(rows, 1) > 2**32:
        raise ArgumentError("first_index runs past a nonce's 2^32 rotations: use a new nonce")
    state = chacha_state(subkey(pad.key, "channel rotation"), pad.first_index, pad.nonce)
    words = keystream(state, rows)
    states = np.zeros((2, rows, 16), np.uint32)
    states[..., :4], states[..., 4:12] = state[:4], words[:, :8]
    states[0, :, 14], states[1, :, 14] = _SIGNS, _NORMALS
    return Secrets(_walks(words[:, 8:], width), states[0], states[1])


def _walks(words: Words, width: int) -> Words:
    if width <= BLOCK:  # One block has no energy to even out.
        return np.zeros((0, len(words), 2), np.uint32)
    walks = (words % np.uint32(width)).reshape(-1, ROUNDS, 2).transpose(1, 0, 2).copy()
    strides = walks[..., 0]
    while (repeats := np.gcd(strides, width) != 1).any():  # It ends by width - 1.
        strides += repeats
    return walks
