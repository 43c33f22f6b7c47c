"""A code at unit power with its gain inside, and what a receiver can tell from the symbols alone.

A codeword is the code, divided by its gain, and two more symbols. The *pilot* is the gain's
logarithm. The *ballast* takes the power that a nearly empty code leaves over, so that the total is
one for every photo and the cipher's own scaling changes nothing.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

EXTRA_SYMBOLS = 2
LOWEST_GAIN, HIGHEST_GAIN = 0.1, 10.0  # a photo's is near 1
DEEPEST_FADE_DB, _HIGHEST_PEAK_DB = -14.0, 26.0  # the SNRs that the decoder has met in training
_SURE = 3.0  # standard errors by which the measured noise must differ from the stated one
_OUTLIER = 4.0  # standard deviations
_MEDIAN_SIZE = 0.6745  # of a standard normal
_MEDIAN_SAMPLE = 2**16
_LOUDEST_PILOT, _PILOT_SCALE = 0.3, 3.5


class Heard(NamedTuple):
    """A noisy code at unit power, with each row's gain and its SNR in dB."""

    code: Tensor
    gain: Tensor
    snr_db: Tensor


def gain_of(code: Tensor) -> Tensor:
    return code.square().mean(dim=1).clamp(min=LOWEST_GAIN**2).sqrt()


def build(code: Tensor) -> Tensor:
    """A code [B, M - 2] to a codeword [B, M] of unit power."""
    count, gain = code.shape[1] + EXTRA_SYMBOLS, gain_of(code)
    pilot = _loudness(count) * gain.clamp(max=HIGHEST_GAIN).log()
    body = code * (_body_scale(pilot, count) / gain)[:, None]
    # Exactly zero for any code that is loud enough: the root would turn a rounding error of 1e-7
    # into 3e-4, and the cipher would spread that over every symbol.
    spare = (1 - code.detach().square().mean(dim=1) / LOWEST_GAIN**2).clamp(min=0)
    ballast = (spare * (1 - pilot.detach() ** 2)).sqrt()
    return torch.cat([body, math.sqrt(count) * torch.stack([pilot, ballast], dim=1)], dim=1)


def take_apart(codeword: Tensor, snr_db: float) -> Heard:
    """Undo `build` on a noisy codeword, which was sent for a channel of `snr_db`."""
    count = codeword.shape[1]
    log_gain = codeword[:, -EXTRA_SYMBOLS] / (math.sqrt(count) * _loudness(count))
    log_gain = log_gain.clamp(math.log(LOWEST_GAIN), math.log(HIGHEST_GAIN))
    scale = _body_scale(_loudness(count) * log_gain, count)
    noise = noise_power(codeword.detach(), snr_db) / scale**2
    heard_db = snr_of_noise(noise)
    # A fade deeper than any in training is made to look like the deepest.
    quieter = ((1 + 10 ** (-heard_db / 10)) / (1 + noise)).sqrt().clamp(max=1)
    code = codeword[:, :-EXTRA_SYMBOLS] * (quieter / scale)[:, None]
    return Heard(code, log_gain.exp(), heard_db)


def noise_power(codeword: Tensor, snr_db: float) -> Tensor:
    """Each row's noise: whatever power it has over one, which is how a fade shows.

    A short codeword measures that poorly, so the stated SNR stands unless it is clearly wrong.
    """
    stated, measured = 10 ** (-snr_db / 10), codeword.square().mean(dim=1) - 1
    error = math.sqrt((4 * stated + 2 * stated**2) / codeword.shape[1])
    return measured.where((measured - stated).abs() > _SURE * error, stated).clamp(min=0)


def snr_of_noise(noise: Tensor) -> Tensor:
    """In dB, within the range that the decoder knows."""
    return (-10 * noise.clamp(min=1e-9).log10()).clamp(DEEPEST_FADE_DB, _HIGHEST_PEAK_DB)


def without_outliers(symbols: Tensor) -> Tensor:
    """Clamp received symbols of the cipher, which were sent as standard normals.

    Equalising a short, deep fade makes a few of them huge, and turning back would spread that
    over the whole photo.
    """
    sample = symbols.detach()[:, :: 1 + symbols.shape[1] // _MEDIAN_SAMPLE]
    spread = (sample.abs().median(dim=1, keepdim=True).values / _MEDIAN_SIZE).clamp(min=1)
    return symbols.clamp(-_OUTLIER * spread, _OUTLIER * spread)


def _loudness(count: int) -> float:
    """The pilot's share of the amplitude for each nat of gain.

    A loud pilot takes power from the code, and a quiet one gives a noisy gain. The two losses
    are equal near this power of the codeword's length.
    """
    return min(_LOUDEST_PILOT, _PILOT_SCALE * float(count**-0.25))


def _body_scale(pilot: Tensor, count: int) -> Tensor:
    return ((1 - pilot**2) * count / (count - EXTRA_SYMBOLS)).sqrt()
