"""Decoys whose positions, signs and magnitudes follow the distribution of true entries."""

import hmac

import numpy as np
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from torch import Tensor

from codec.keys import subkey
from codec.sharing.config import Config
from codec.sharing.sparse import LEVELS
from codec.sharing.statistics import CONTEXTS, Statistics

_WORD_BITS = 31  # What torch's generator puts in an int32.
_FRACTION_BITS, _SIGN_BITS = 20, 10  # Of a decoy's word: the top ones, and the lowest.
_ENTRIES_AT_ONCE = 2**20


class Decoys:
    """Turns true levels [..., groups, length] into public ones, with `count` decoys a group."""

    def __init__(self, statistics: Statistics, config: Config) -> None:
        self._statistics = statistics
        # Decoys should stand at a position `ratio` times as often as true entries do. Pareto
        # sampling with these odds comes close; the floor is for positions that are too popular.
        use = (statistics.used.double() + 0.01) / (statistics.seen + 1)
        self._odds = (use / (1 - use * (1 + config.decoy_ratio)).clamp_min(0.01)).float()
        self._positive = ((statistics.positive + 1) << _SIGN_BITS) // (statistics.used + 2)
        counts = statistics.by_context.clone()
        for context in range(CONTEXTS):  # One that training never met borrows from below.
            if not counts[context].any():
                counts[context] = counts[context - 1] if context else torch.arange(LEVELS) == 0
        totals = counts.cumsum(dim=1)
        rows = torch.arange(CONTEXTS, device=counts.device)[:, None]
        self._cuts = (
            ((totals << _FRACTION_BITS) // totals[:, -1:]) + (rows << _FRACTION_BITS)
        ).flatten()

    def fresh(self, levels: Tensor, count: int) -> Tensor:
        """With randomness from torch's generator: for training attackers, never for a release."""
        shape = *levels.shape[:-1], levels.shape[-1] + count
        words = torch.empty(shape, dtype=torch.int32, device=levels.device).random_()
        return self._add(levels, words)

    def keyed(self, levels: Tensor, count: int, owner: bytes, model: bytes) -> Tensor:
        """For one image. A group's decoys depend on `owner`, its place and its true levels alone.

        So a second release adds nothing, and one with fewer decoys has a subset of them.
        """
        secret = hmac.digest(subkey(owner, "sharing decoys"), model, "sha256")
        groups, length = levels.shape[-2:]
        tiles = levels.reshape(-1, groups, length)
        zeros, parts, place = bytes(4 * (length + count)), [], 0
        for part in torch.split(tiles, _ENTRIES_AT_ONCE // (groups * length)):
            streams = []
            for group in part.reshape(-1, length).numpy(force=True):
                seed = hmac.digest(secret, place.to_bytes(8) + group.tobytes(), "sha256")
                cipher = Cipher(algorithms.ChaCha20(seed, bytes(16)), None)
                streams.append(np.frombuffer(cipher.encryptor().update(zeros), "<u4") >> 1)
                place += 1
            words = torch.from_numpy(np.stack(streams).astype(np.int32)).to(levels.device)
            parts.append(self._add(part, words.view(len(part), groups, -1)))
        return torch.cat(parts).view_as(levels)

    def _add(self, levels: Tensor, words: Tensor) -> Tensor:
        """`words` has one random word for each position, then one for each decoy."""
        length = levels.shape[-1]
        place_words, value_words = words[..., :length], words[..., length:].long()
        if value_words.numel() == 0:
            return levels
        priority = self._odds * (2**_WORD_BITS - 1 - place_words) / (place_words + 0.5)
        positions = priority.masked_fill_(levels != 0, -1).topk(value_words.shape[-1]).indices
        contexts = self._statistics.contexts(levels, positions)
        points = (contexts << _FRACTION_BITS) + (value_words >> _WORD_BITS - _FRACTION_BITS)
        magnitudes = torch.searchsorted(self._cuts, points, right=True) - contexts * LEVELS + 1
        positive = self._positive.expand_as(levels).gather(-1, positions)
        is_positive = value_words % 2**_SIGN_BITS < positive
        signed = torch.where(is_positive, magnitudes, -magnitudes)
        return levels.scatter(-1, positions, signed.to(torch.int8))
