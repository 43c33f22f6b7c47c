"""How many symbols a photo takes, and which planes they fill."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from codec.errors import ArgumentError
from codec.jscc.photo.emphasis import BLOCK, BLOCK_VALUES
from codec.learn.data.images import check_size
from codec.util.checks import checked_integer, checked_number

LOWEST_SNR_DB, HIGHEST_SNR_DB = -2.0, 22.0
LOWEST_RATIO, HIGHEST_RATIO = 1 / 48, 1 / 6
MAX_SIDE = 2**16 - 1
_TYPING_SLACK = 1.005  # so that 0.0208 passes for 1/48, and 0.167 for 1/6
_OTHER_RATIO = 0.05  # a count of symbols that is further off suggests another ratio


@dataclass(frozen=True)
class Layout:
    """A photo's size, and its number of real `symbols`.

    768 x 512 pixels are 96 x 64 blocks. At a ratio of 1/16 they take 147,456 symbols: 24 planes.
    """

    height: int
    width: int
    symbols: int

    @classmethod
    def of(cls, size: object, ratio: float) -> "Layout":
        if not isinstance(size, tuple | list) or len(size) != 2:
            raise ArgumentError(f"size must be (height, width), not {size!r}")
        height = checked_integer(size[0], "the photo's height", 1, MAX_SIDE)
        width = checked_integer(size[1], "the photo's width", 1, MAX_SIDE)
        check_size(height, width, "the photo")
        channel_uses = round(checked_ratio(ratio) * BLOCK_VALUES * cls(height, width, 0).blocks)
        return cls(height, width, 2 * channel_uses)

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of blocks that cover the photo."""
        return math.ceil(self.height / BLOCK), math.ceil(self.width / BLOCK)

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def planes(self) -> float:
        """The last one may be partly filled."""
        return self.symbols / self.blocks

    @property
    def ratio(self) -> float:
        return self.planes / (2 * BLOCK_VALUES)

    def require_symbols(self, count: int) -> None:
        if count == self.symbols:
            return
        message = (
            f"a photo of size ({self.height}, {self.width}) at ratio {ratio_text(self.ratio)} has"
            f" {self.symbols:,} symbols, but {count:,} were given"
        )
        other = Layout(self.height, self.width, count).ratio
        if LOWEST_RATIO <= other <= HIGHEST_RATIO and abs(count / self.symbols - 1) > _OTHER_RATIO:
            message += f", which would suit ratio {ratio_text(other)} at that size"
        raise ArgumentError(message)

    def as_planes(self, code: Tensor) -> Tensor:
        """Symbols [B, N] as [B, planes, rows, columns], the last plane filled up with zeros."""
        whole = torch.nn.functional.pad(code, (0, -code.shape[1] % self.blocks))
        return torch.unflatten(whole, 1, (-1, *self.grid))


def checked_snr(snr_db: float) -> float:
    return checked_number(snr_db, "the photo model's snr_db", LOWEST_SNR_DB, HIGHEST_SNR_DB)


def checked_ratio(ratio: float) -> float:
    ratio = checked_number(ratio, "ratio", 0.0)
    if not LOWEST_RATIO / _TYPING_SLACK <= ratio <= HIGHEST_RATIO * _TYPING_SLACK:
        raise ArgumentError(f"ratio must lie between 1/48 and 1/6, but is {ratio_text(ratio)}")
    return min(max(ratio, LOWEST_RATIO), HIGHEST_RATIO)


def ratio_text(ratio: float) -> str:
    return f"1/{1 / ratio:.3g}" if 0 < ratio < 1 else f"{ratio:g}"
