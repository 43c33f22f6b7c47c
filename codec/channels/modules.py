"""Channels as torch modules. Each call draws new noise; a seed repeats the whole sequence."""

import torch
from torch import Tensor, nn

from codec.channels.fused import transmit
from codec.channels.rotation.cipher import rotate
from codec.channels.rows import as_rows, check_symbols, reals_per_symbol, shaped_like
from codec.channels.streams import Noise, Pad, noise_std
from codec.channels.transforms import is_in_backward_pass, is_mapped, refuse_to_record, uncompiled
from codec.errors import UnsupportedError
from codec.util.checks import checked_integer, checked_seed


class Channel(nn.Module):
    """A seeded channel for symbols [B, ...] of unit power, real or complex.

    With `seed=None` each call takes its seed from torch's generator, as dropout does.
    """

    def __init__(self, snr_db: float, *, seed: int | None = None) -> None:
        super().__init__()
        noise_std(snr_db)
        if seed is not None:
            checked_seed(seed)
        self.snr_db, self.seed, self.draws = snr_db, seed, 0

    def send(self, code: Tensor, *, private: int = 0, pad: Pad | None = None) -> Tensor:
        """Normalise and pad codewords as `transmit` does, and pass them through the channel."""
        received: Tensor = self(transmit(code, private=private, pad=pad))
        return received

    def send_rotated(self, code: Tensor, key: bytes, nonce: bytes, first_index: int = 0) -> Tensor:
        """Encrypt codewords as `rotate` does, and pass them through the channel."""
        received: Tensor = self(rotate(code, key, nonce, first_index))
        return received

    @uncompiled
    def _noise(self, x: Tensor, snr_db: float) -> Noise:
        refuse_to_record()
        if self.seed is None:
            return Noise(snr_db, int(torch.randint(2**63 - 1, ())))
        if is_in_backward_pass():
            raise UnsupportedError(
                "a seeded channel cannot draw in a backward pass, where activation checkpointing"
                " needs the first noise again: use seed=None with torch.manual_seed"
            )
        if isinstance(x, Tensor) and is_mapped(x):
            raise UnsupportedError(
                "under vmap a seeded channel would give every item the same noise:"
                " pass the items as one batch"
            )
        self.draws += 1
        return Noise(snr_db, self.seed, self.draws - 1)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.draws)

    def set_extra_state(self, state: Tensor) -> None:
        self.draws = int(state)

    def extra_repr(self) -> str:
        return f"snr_db={self.snr_db}, seed={self.seed}"


def _batched(x: Tensor) -> Tensor:
    """A vector or a number is one row."""
    check_symbols(x)
    return x if x.ndim > 1 else x.reshape(1, x.numel())


class AWGN(Channel):
    """Additive white Gaussian noise."""

    def forward(self, x: Tensor) -> Tensor:
        rows, noise = _batched(x), self._noise(x, self.snr_db)
        return transmit(rows, noise=noise, normalise=False).reshape(x.shape)

    def send(self, code: Tensor, *, private: int = 0, pad: Pad | None = None) -> Tensor:
        return transmit(code, private=private, pad=pad, noise=self._noise(code, self.snr_db))

    def send_rotated(self, code: Tensor, key: bytes, nonce: bytes, first_index: int = 0) -> Tensor:
        return rotate(code, key, nonce, first_index, noise=self._noise(code, self.snr_db))


class Rayleigh(Channel):
    """Rayleigh fading as a receiver that knows the gain h sees it after equalising: x + n / |h|.

    h is complex Gaussian with E|h|^2 = 1, so `snr_db` is the mean SNR. It stays the same for
    `coherence` of the tensor's symbols, by default a whole row.
    """

    def __init__(
        self, snr_db: float, *, seed: int | None = None, coherence: int | None = None
    ) -> None:
        super().__init__(snr_db, seed=seed)
        if coherence is not None:
            checked_integer(coherence, "coherence", 1)
        self.coherence = coherence

    def forward(self, x: Tensor) -> Tensor:
        rows, width = as_rows(_batched(x)).shape
        span = max(1, min(reals_per_symbol(x) * (self.coherence or width), width))
        fades = -(-width // span)
        zeros = torch.zeros(rows, width + 2 * fades, device=x.device)
        normals = transmit(zeros, noise=self._noise(x, 0.0), normalise=False)
        power = normals[:, width:].reshape(rows, fades, 2).square().mean(dim=2).clamp_min(1e-12)
        noise = normals[:, :width] * power.rsqrt().repeat_interleave(span, dim=1)[:, :width]
        return x + shaped_like(x, noise_std(self.snr_db) * noise)


class Wiretap(nn.Module):
    """One sender and two independent channels: returns what Bob and what Eve receive."""

    def __init__(
        self,
        bob_snr_db: float,
        eve_snr_db: float,
        *,
        seed: int | None = None,
        fading: bool = False,
    ) -> None:
        super().__init__()
        kind = Rayleigh if fading else AWGN
        self.bob = kind(bob_snr_db, seed=seed)
        self.eve = kind(eve_snr_db, seed=None if seed is None else int(seed) ^ 0x9E3779B97F4A7C15)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.bob(x), self.eve(x)
