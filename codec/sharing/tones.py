"""Keeping white white and black black, where the decoder ends a few levels short of them."""

from typing import NamedTuple

import torch
from torch import Tensor

from codec.learn.data.images import as_floats

_REACHES = torch.arange(16).cumsum(0) / 255  # Each end's choice has four bits in a file.
_LEAST_SHARE = 0.01  # Fewer pure values than this are not worth a run of the decoder.
_SPARE_REACHES = 3
_ROWS_AT_ONCE = 64


class Snap(NamedTuple):
    """Decoded values near an end go the rest of the way. Each field numbers one of the reaches."""

    black: int = 0
    white: int = 0

    @classmethod
    def fit(cls, image: Tensor, decoded: Tensor) -> "Snap":
        """The one that leaves the least squared error. `image` may be uint8."""
        gains = torch.zeros(2, len(_REACHES), dtype=torch.float64)
        for rows, seen in zip(_strips(image), _strips(decoded), strict=True):
            true = as_floats(rows)
            gains += torch.stack([_gains(true, seen), _gains(1 - true, 1 - seen)])
        return cls(*map(_best_reach, gains.cumsum(dim=1)))

    def apply_(self, decoded: Tensor) -> Tensor:
        decoded.masked_fill_(decoded <= _REACHES[self.black], 0)
        return decoded.masked_fill_(decoded >= 1 - _REACHES[self.white], 1)


def has_pure_areas(image: Tensor) -> bool:
    white = 1 if image.is_floating_point() else 255
    return bool(((image == 0) | (image == white)).count_nonzero() >= _LEAST_SHARE * image.numel())


def _best_reach(gains: Tensor) -> int:
    """A little wider where that costs nothing: a sealed file's rounding may add to the error."""
    best = int(gains.argmax())
    as_good = gains[best : best + _SPARE_REACHES + 1] == gains[best]
    return best + int(as_good.cumprod(dim=0).sum()) - 1


def _strips(image: Tensor) -> tuple[Tensor, ...]:
    return torch.split(image.cpu(), _ROWS_AT_ONCE, dim=1)


def _gains(true: Tensor, seen: Tensor) -> Tensor:
    """For each reach, what its values `seen` beyond the last reach save in error by being zero."""
    saved = (seen - true).square_().sub_(true.square()).flatten()
    reaches = torch.bucketize(seen.flatten(), _REACHES)
    return reaches.bincount(saved, minlength=len(_REACHES))[: len(_REACHES)].double()
