"""The quality of images, and accuracies with intervals."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from codec.errors import ArgumentError
from codec.util.extras import require

MS_SSIM_MIN_SIDE = 161  # the window of 11 pixels must fit after four halvings
_MS_SSIM_TILE_SIDE = 2048
_STRIP_ROWS = 256  # so that a large photo is never held in floats all at once
Z_95 = statistics.NormalDist().inv_cdf(0.975)


def psnr(images: Tensor, reconstructions: Tensor) -> float:
    """PSNR in dB of images, uint8 or from 0 to 1, from the mean squared error of all pixels."""
    pair = torch.broadcast_tensors(images, reconstructions)  # type: ignore[no-untyped-call]
    strips = (each.detach()[None, None].split(_STRIP_ROWS, dim=-2) for each in pair)
    total = sum(
        float((_floats(ours) - _floats(theirs)).square().sum())
        for ours, theirs in zip(*strips, strict=True)
    )
    return psnr_of_error(total / pair[0].numel() if pair[0].numel() else math.nan)


def mean_psnr(images: Tensor, reconstructions: Tensor) -> float:
    """The mean of each image's own PSNR in dB, for batches [B, C, H, W]. Papers report this."""
    return Quality.of_errors(squared_errors(*_batches(images, reconstructions))).mean


def ms_ssim(images: Tensor, reconstructions: Tensor) -> float:
    """The mean MS-SSIM, from 0 to 1, of a batch [B, C, H, W] or of one image [C, H, W].

    A side over 2,048 pixels is cut into equal tiles, whose scores are averaged, to bound memory.
    """
    require("learn", "pytorch_msssim")
    import pytorch_msssim

    images, reconstructions = _batches(images, reconstructions)
    height, width = images.shape[2:]
    if min(height, width) < MS_SSIM_MIN_SIDE:
        raise ArgumentError(
            f"MS-SSIM needs sides of {MS_SSIM_MIN_SIDE} pixels or more, not {width} x {height}"
        )
    with torch.no_grad():
        return statistics.fmean(
            float(pytorch_msssim.ms_ssim(ours, theirs, data_range=1))
            for ours, theirs in zip(_tiles(images), _tiles(reconstructions), strict=True)
        )


def _tiles(images: Tensor) -> Iterator[Tensor]:
    """Floats [1, 1, h, w]. MS-SSIM is a mean over colour planes, so each can go alone."""
    rows, columns = (math.ceil(side / _MS_SSIM_TILE_SIDE) for side in images.shape[2:])
    for image in images:
        for plane in image:
            for strip in plane.tensor_split(rows):
                for tile in strip.tensor_split(columns, dim=1):
                    yield _floats(tile).float().contiguous()[None, None]


def squared_errors(images: Tensor, reconstructions: Tensor) -> Tensor:
    """The mean for each image of a batch."""
    return (_floats(images) - _floats(reconstructions)).square().flatten(1).mean(dim=1)


def _batches(images: Tensor, reconstructions: Tensor) -> tuple[Tensor, Tensor]:
    if images.shape != reconstructions.shape or images.ndim not in (3, 4) or not images.numel():
        raise ArgumentError(
            "images and reconstructions must both be [B, C, H, W] or [C, H, W], and not empty:"
            f" they are {list(images.shape)} and {list(reconstructions.shape)}"
        )
    return (images, reconstructions) if images.ndim == 4 else (images[None], reconstructions[None])


def _floats(images: Tensor) -> Tensor:
    if images.dtype == torch.uint8:
        return images / 255
    if not images.is_floating_point():
        raise ArgumentError(f"images must be uint8, or floats from 0 to 1, not {images.dtype}")
    # In half floats a small error's square is zero.
    return images.to(torch.promote_types(images.dtype, torch.float32))


def psnr_of_error(mean_squared_error: float) -> float:
    return -10 * math.log10(mean_squared_error) if mean_squared_error else math.inf


@dataclass(frozen=True)
class Quality:
    """PSNR in dB both ways: of the `pooled` squared error, and the `mean` of each image's."""

    pooled: float
    mean: float

    @classmethod
    def of_errors(cls, errors: Tensor) -> "Quality":
        """From the mean squared error of each image, all of one size."""
        errors = errors.detach().double()
        return cls(psnr_of_error(float(errors.mean())), float(-10 * errors.log10().mean()))

    def __str__(self) -> str:
        return f"{self.pooled:.2f} dB pooled, {self.mean:.2f} dB as the images' mean"


@dataclass(frozen=True)
class Rate:
    """A share from 0 to 1, with its 95% interval."""

    rate: float
    interval: tuple[float, float]

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.rate:.1%} ({100 * low:.1f} to {100 * high:.1f})"


@dataclass(frozen=True)
class Accuracy:
    """`correct` answers out of `total`."""

    correct: int
    total: int

    @classmethod
    def of(cls, guesses: Tensor, labels: Tensor) -> "Accuracy":
        return cls(int((guesses == labels).sum()), len(labels))

    @classmethod
    def of_majority(cls, labels: Tensor) -> "Accuracy":
        """What always guessing the largest class scores."""
        return cls(int(labels.bincount().max()), len(labels))

    @property
    def rate(self) -> float:
        return self.correct / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        return wilson_interval(self.rate, self.total)

    def __str__(self) -> str:
        return str(Rate(self.rate, self.interval))


def wilson_interval(rate: float, trials: float) -> tuple[float, float]:
    z, successes = Z_95, rate * trials
    centre = (successes + z**2 / 2) / (trials + z**2)
    spread = z * math.sqrt(successes * (1 - rate) + z**2 / 4) / (trials + z**2)
    return max(0.0, centre - spread), min(1.0, centre + spread)
