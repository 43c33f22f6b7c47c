"""Means over images, with 95% intervals."""

import math
from dataclasses import dataclass

from torch import Tensor

from codec.learn.audit.metrics import Z_95, psnr_of_error


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @classmethod
    def of_mean(cls, samples: Tensor) -> "Estimate":
        """One sample for each image, since the entries of an image are not independent."""
        mean, count = float(samples.double().mean()), len(samples)
        spread = float(samples.double().std()) / math.sqrt(count) if count > 1 else math.inf
        margin = Z_95 * spread
        return cls(mean, max(mean - margin, 0.0), mean + margin)

    @classmethod
    def of_percent(cls, shares: Tensor) -> "Estimate":
        share = cls.of_mean(100 * shares)
        return cls(share.value, share.low, min(share.high, 100.0))

    @classmethod
    def of_psnr(cls, errors: Tensor) -> "Estimate":
        """From the pooled squared error."""
        error = cls.of_mean(errors)
        return cls(*map(psnr_of_error, (error.value, error.high, error.low)))

    def __format__(self, style: str) -> str:
        style = style or ".1f"
        return f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}})"

    def __str__(self) -> str:
        return format(self)
