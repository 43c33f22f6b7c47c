"""Nearest-neighbour search over shared files, which needs only their search key.

Files are compared by their previews, not by their codes: the decoder drops much of the decoys,
which fit no image.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from codec.errors import ArgumentError
from codec.keys import Secret
from codec.learn.data.images import as_floats
from codec.sharing.config import Config
from codec.sharing.datasets import with_channels
from codec.sharing.model import Image, Model, checked_image
from codec.util.checks import checked_integer

_SIDE = 32
_DISTANCES_AT_ONCE = 2**23


class Index:
    """Files of one model: public ones, and those that the search key `finder` opens.

    An image may stand for a file. Only a short descriptor of each is kept.
    """

    def __init__(
        self, model: Model, files: Iterable[bytes | Image], finder: Secret | None = None
    ) -> None:
        self._model, self._finder = model, finder
        described = [self._describe(data) for data in files]
        if not described:
            raise ArgumentError("an index needs one file or more")
        self._descriptors = torch.cat(described)

    def __len__(self) -> int:
        return len(self._descriptors)

    def search(self, query: bytes | Image, count: int = 10) -> list[int]:
        """The numbers of the `count` files most like a file or an image, the nearest first."""
        checked_integer(count, "count", 1, 2**63)
        found: list[int] = nearest(self._describe(query), self._descriptors, count)[0].tolist()
        return found

    def _describe(self, item: bytes | Image) -> Tensor:
        if isinstance(item, bytes | bytearray | memoryview):
            return descriptors(self._model.preview(item, self._finder)[None], self._model.config)
        return descriptors(as_floats(checked_image(item))[None].cpu(), self._model.config)


def descriptors(images: Tensor, config: Config) -> Tensor:
    """Thumbnails as unit vectors."""
    height, width = (min(side, _SIDE) for side in config.size or (_SIDE, _SIDE))
    small = functional.adaptive_avg_pool2d(images, (height, width))
    return functional.normalize(with_channels(small, config.channels).flatten(1))


def nearest(queries: Tensor, stored: Tensor, count: int, *, skip_own: bool = False) -> Tensor:
    """Row numbers [queries, count]. With `skip_own`, query i does not find row i."""
    rows, found = max(1, _DISTANCES_AT_ONCE // len(stored)), []
    lengths = stored.square().sum(dim=1)
    for start in range(0, len(queries), rows):
        distances = lengths - 2 * queries[start : start + rows] @ stored.T
        if skip_own:
            distances.diagonal(start).fill_(torch.inf)
        found.append(distances.topk(min(count, len(stored)), largest=False).indices)
    return torch.cat(found)
