"""Training images, as the data sets of `codec.learn`. Sharing needs no labels."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from codec.errors import ArgumentError
from codec.learn.data.datasets import MAX_DATASET_BYTES, Dataset, LabelledImages, split_off
from codec.learn.data.folders import hold_out_files, list_images
from codec.learn.data.images import check_size, read_image, resize
from codec.learn.data.mnist import read_mnist
from codec.sharing.config import TILE, Config
from codec.util.files import StrPath

CROP = 2 * TILE
_PIXELS_AT_ONCE = 2**19
_LUMA = (0.299, 0.587, 0.114)


def mnist_dataset(folder: StrPath) -> Dataset:
    """Grey digits, labelled by digit."""
    train, test = (
        LabelledImages(pixels[:, None].expand(-1, 3, -1, -1), digits)
        for pixels, digits in (read_mnist(folder, "train"), read_mnist(folder, "test"))
    )
    return Dataset(*split_off(train), test, tuple("0123456789"))


def photo_dataset(folder: StrPath, size: tuple[int, int] | None = None) -> Dataset:
    """Unlabelled images, stretched to `size` or, with None, cut into crops of 128 x 128.

    A tenth of the files is held out for testing and a tenth of the rest for validation.
    """
    root = Path(folder)
    paths, files = list_images(root)
    if len(paths) < 4:
        raise ArgumentError(f"{root} has {len(paths)} image(s), and 4 or more are needed")
    if size is not None:
        check_size(*size, "size")
    held_bytes = 0

    def read(chosen: list[Path]) -> LabelledImages:
        nonlocal held_bytes
        parts = []
        for path in chosen:
            image = read_image(root / path, flatten=True)
            parts.append(_crops(image) if size is None else resize(image, *size)[None])
            held_bytes += parts[-1].numel()
            if held_bytes > MAX_DATASET_BYTES:
                raise ArgumentError(f"the images in {root} need over 16 GiB: use fewer")
        pixels = torch.cat(parts)
        return LabelledImages(pixels, torch.zeros(len(pixels), dtype=torch.int64))

    rest, test = hold_out_files(paths, "test")
    train, validation = hold_out_files(rest, "validation")
    return Dataset(read(train), read(validation), read(test), ("image",), files - len(paths))


def _crops(image: Tensor) -> Tensor:
    """As many crops as cover the image, evenly spaced."""
    below, right = (max(CROP - side, 0) for side in image.shape[1:])
    image = functional.pad(image, (0, right, 0, below), mode="replicate")
    tops, lefts = (
        torch.linspace(0, side - CROP, -(-side // CROP)).long().tolist() for side in image.shape[1:]
    )
    return torch.stack([image[:, y : y + CROP, x : x + CROP] for y in tops for x in lefts])


def with_channels(images: Tensor, channels: int) -> Tensor:
    """Grey or RGB images [..., C, H, W], uint8 or float, as grey or RGB ones."""
    if channels == 3 or images.shape[-3] == 1:
        return images.expand(*images.shape[:-3], channels, -1, -1)
    red, green, blue = torch.split(images, 1, dim=-3)
    grey = _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue
    # Rounding in the sum must not move an image that was grey already.
    exact = grey if images.is_floating_point() else grey.round().byte()
    return torch.where((red == green) & (green == blue), red, exact)


def batch_of(part: LabelledImages, indices: Tensor | slice, channels: int) -> Tensor:
    """Some of the images as floats from 0 to 1."""
    return with_channels(part.pixels[indices], channels) / 255


def batch_slices(part: LabelledImages) -> list[slice]:
    """Batches of a bounded number of pixels."""
    size = max(1, _PIXELS_AT_ONCE // part.pixels[0, 0].numel())
    return [slice(start, start + size) for start in range(0, len(part), size)]


def check_fit(dataset: Dataset, config: Config) -> None:
    for part in dataset.train, dataset.validation, dataset.test:
        height, width = part.pixels.shape[2:]
        if config.size is None and (height % TILE or width % TILE):
            raise ArgumentError(f"a model of any size needs sides that are multiples of {TILE}")
        if config.size not in (None, (height, width)):
            raise ArgumentError(f"the images are {(height, width)}, and the model {config.size}")
