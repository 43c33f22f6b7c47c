"""The sparse autoencoder: images to codes and back, in batches or one large photo in blocks."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from codec.learn.data.images import as_floats
from codec.sharing.config import TILE, Config
from codec.sharing.networks import Decoder, Encoder, to_groups, to_map
from codec.sharing.sparse import Code, bottleneck, restore, sparsify, thresholds_of
from codec.sharing.statistics import Statistics

_BLOCK_CELLS = 128  # on a side: what the networks see of a large photo at a time

_Window = tuple[slice, slice]


class Autoencoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.encoder, self.decoder = Encoder(config), Decoder(config)
        self.statistics = Statistics(config)

    @property
    def device(self) -> torch.device:
        return self.statistics.seen.device

    def forward(self, images: Tensor) -> Tensor:
        """What the key holder sees of a batch, unclamped and with gradients."""
        groups = bottleneck(to_groups(self.encoder(images), self.config), self.config)
        decoded: Tensor = self.decoder(to_map(groups, self.config))
        return decoded

    @torch.no_grad()
    def encode(self, images: Tensor) -> Code:
        """Images of the model's size, or of whole tiles, to levels [B, rows, columns, ...]."""
        return sparsify(to_groups(self.encoder(images), self.config), self.config)

    @torch.no_grad()
    def decode(self, groups: Tensor) -> Tensor:
        """Values [B, rows, columns, groups, length] to images from 0 to 1."""
        decoded: Tensor = self.decoder(to_map(groups, self.config))
        return decoded.clamp_(0, 1)

    def encode_photo(self, image: Tensor) -> Code:
        """One image of any size, uint8 or float, as levels [rows, columns, groups, length]."""
        rows, columns = self.config.tiles(*image.shape[1:])
        shape = rows, columns, self.config.groups, self.config.length
        levels = torch.empty(shape, dtype=torch.int8, device=self.device)
        scales = torch.empty(shape[:3], dtype=torch.uint8, device=self.device)
        for block, seen, inner in self._blocks(rows, columns):
            pixels = as_floats(image[None, :, *_in_pixels(seen)].to(self.device))
            below, right = (-side % TILE for side in pixels.shape[2:])
            code = self.encode(functional.pad(pixels, (0, right, 0, below), mode="replicate"))
            levels[block], scales[block] = code.levels[0][inner], code.scales[0][inner]
        return Code(levels, scales)

    def decode_photo(self, groups: Tensor, height: int, width: int) -> Tensor:
        """Values [rows, columns, groups, length] to an image of that size."""
        image = torch.empty(self.config.channels, height, width, device=self.device)
        for block, seen, inner in self._blocks(*groups.shape[:2]):
            target = image[:, *_in_pixels(block)]
            decoded = self.decode(groups[seen][None])[0, :, *_in_pixels(inner)]
            target.copy_(decoded[:, : target.shape[1], : target.shape[2]])
        return image

    def reconstruct(self, images: Tensor) -> Tensor:
        """What the key holder sees of a batch."""
        return self.decode(restore(self.encode(images), self.config))

    def keyless(self, values: Tensor) -> Tensor:
        """Groups for the decoder from public values alone: at the usual scale and true energy."""
        entries = values.count_nonzero(dim=-1)[..., None]
        usual = thresholds_of(self.statistics.scale / self.statistics.seen)
        return values * (usual * (self.config.sparsity / entries).sqrt())

    def _blocks(self, rows: int, columns: int) -> Iterator[tuple[_Window, _Window, _Window]]:
        """In tiles: each block, it with the margin that reaches it, and it within the latter."""
        size = _BLOCK_CELLS // self.config.tile_cells
        margin = -(-(self.config.depth + 1) // self.config.tile_cells)

        def along(count: int) -> Iterator[tuple[slice, slice, slice]]:
            for start in range(0, count, size):
                stop, first = min(start + size, count), max(start - margin, 0)
                yield (
                    slice(start, stop),
                    slice(first, stop + margin),
                    slice(start - first, stop - first),
                )

        for down, across in product(along(rows), along(columns)):
            yield (down[0], across[0]), (down[1], across[1]), (down[2], across[2])


def _in_pixels(window: _Window) -> _Window:
    down, across = (slice(TILE * part.start, TILE * part.stop) for part in window)
    return down, across
