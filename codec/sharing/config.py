"""The settings that fix a model's shape, and those of its training."""

from dataclasses import dataclass

import torch

from codec.errors import ArgumentError
from codec.learn.training.recipes import AnyRecipe, make_plain
from codec.util.checks import checked_flag, checked_integer, checked_number

TILE = 64  # Pixels on a side of the squares in which a model of any size picks its entries.
MAX_MODEL_SIDE = 256
MAX_ENTRIES = 2**14  # groups x length


@dataclass(frozen=True)
class Config:
    """A code has `groups` of `length` entries, of which `sparsity` (the paper's S_x) are kept.

    `size` is (height, width). With None the model is fully convolutional, and every tile of
    64 x 64 pixels has that many groups. docs/sharing.md describes each field.
    """

    size: tuple[int, int] | None = (64, 64)
    channels: int = 3
    groups: int = 4
    length: int = 256
    sparsity: int = 32
    decoy_ratio: float = 1.5
    resolution: int = 4
    patch: int = 8
    filters: int = 64
    depth: int = 2

    def __post_init__(self) -> None:
        make_plain(self)
        if self.size is not None:
            if not isinstance(self.size, tuple | list) or len(self.size) != 2:
                raise ArgumentError(f"size must be (height, width) or None, not {self.size!r}")
            for side in self.size:
                checked_integer(side, "each side of size", 1, MAX_MODEL_SIDE)
            object.__setattr__(self, "size", tuple(map(int, self.size)))
        for name, choices in ("channels", (1, 3)), ("patch", (2, 4, 8, 16)):
            if type(value := getattr(self, name)) is not int or value not in choices:
                raise ArgumentError(f"{name} must be one of {choices}, not {value!r}")
        checked_integer(self.groups, "groups", 1, 256)
        checked_integer(self.length, "length", 2, MAX_ENTRIES // self.groups)
        checked_integer(self.sparsity, "sparsity", 1, self.length - 1)
        checked_integer(self.resolution, "resolution", 1, 16)
        checked_integer(self.filters, "filters", 1, 256)
        checked_integer(self.depth, "depth", 0, 8)
        self.decoys()
        if self.size is None and self.length % self.tile_cells**2:
            raise ArgumentError(
                f"with patch {self.patch} and no fixed size, length must be a multiple of"
                f" {self.tile_cells**2}"
            )
        if self.size is not None and self.filters % self.groups:
            raise ArgumentError(f"filters ({self.filters}) must be a multiple of groups")

    def decoys(self, ratio: float | None = None) -> int:
        """Decoys in each group (the paper's S_n) at `ratio`, by default the model's own."""
        ratio = self.decoy_ratio if ratio is None else ratio
        checked_number(ratio, "decoy_ratio", 0.0, float(MAX_ENTRIES))
        count = round(float(ratio) * self.sparsity)
        if self.sparsity + count > self.length:
            raise ArgumentError(
                f"{self.sparsity} true entries and {count} decoys do not fit in a group of"
                f" {self.length}: decoy_ratio can be at most {self.length / self.sparsity - 1:.4g}"
            )
        return count

    @property
    def tile_cells(self) -> int:
        """Cells of the latent map on a side of a tile. A fixed size has one tile of one cell."""
        return TILE // self.patch if self.size is None else 1

    @property
    def latent_channels(self) -> int:
        return self.groups * self.length // self.tile_cells**2

    def tiles(self, height: int, width: int) -> tuple[int, int]:
        """Rows and columns of tiles for an image."""
        return (-(-height // TILE), -(-width // TILE)) if self.size is None else (1, 1)


@dataclass(frozen=True)
class Recipe(AnyRecipe):
    """How a network is trained. `bfloat16` is faster where the processor has that type."""

    epochs: int = 12
    batch_size: int = 64
    rate: float = 3e-3
    seed: int = 0
    bfloat16: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_flag(self.bfloat16, "bfloat16")
        checked_integer(self.epochs, "epochs", 1, 100_000)
        checked_integer(self.batch_size, "batch_size", 2, 65_536)

    def precision(self, device: torch.device) -> torch.autocast:
        return torch.autocast(device.type, torch.bfloat16, enabled=self.bfloat16)
