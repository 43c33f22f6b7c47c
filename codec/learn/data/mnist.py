"""MNIST from its idx files, plain or with each digit in one of ten colours."""

import gzip
import hashlib
import math
import struct
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from codec.errors import ArgumentError
from codec.learn.data.datasets import Dataset, LabelledImages, split_off
from codec.util.checks import require_choice
from codec.util.files import StrPath

COLOURS = {
    "white": (1.0, 1.0, 1.0),
    "red": (1.0, 0.0, 0.0),
    "green": (0.0, 1.0, 0.0),
    "blue": (0.0, 0.0, 1.0),
    "yellow": (1.0, 1.0, 0.0),
    "magenta": (1.0, 0.0, 1.0),
    "cyan": (0.0, 1.0, 1.0),
    "orange": (1.0, 0.5, 0.0),
    "violet": (0.5, 0.0, 1.0),
    "mint": (0.0, 1.0, 0.5),
}
_PREFIXES = {"train": "train", "test": "t10k"}


def read_mnist(folder: StrPath, split: str) -> tuple[Tensor, Tensor]:
    """uint8 images [N, 28, 28] and their digits [N], for the split "train" or "test"."""
    require_choice(split, "split", _PREFIXES)
    images = _read_idx(Path(folder), f"{_PREFIXES[split]}-images", 3)
    digits = _read_idx(Path(folder), f"{_PREFIXES[split]}-labels", 1)
    if len(images) != len(digits):
        raise ArgumentError(f"{folder} has {len(images)} {split} images but {len(digits)} labels")
    return images, digits.long()


def colored_mnist(folder: StrPath, split: str) -> tuple[Tensor, Tensor]:
    """Images [N, 3, 28, 28] from 0 to 1 and their colours [N], the same on every call."""
    coloured = _coloured(folder, split)
    return coloured.images(), coloured.labels


def colored_mnist_dataset(folder: StrPath) -> Dataset:
    """Coloured MNIST with the colour as the private label and the digit as the content."""
    train, validation = split_off(_coloured(folder, "train"))
    return Dataset(train, validation, _coloured(folder, "test"), tuple(COLOURS))


def _coloured(folder: StrPath, split: str) -> LabelledImages:
    grey, digits = read_mnist(folder, split)
    # A hash, unlike a library's generator, gives the same colours in every release.
    stream = hashlib.shake_128(f"colored-mnist {split}".encode()).digest(4 * len(grey))
    colours = (np.frombuffer(stream, "<u4") % len(COLOURS)).astype(np.int64)
    shades = np.rint(np.array(list(COLOURS.values()))[..., None] * np.arange(256)).astype(np.uint8)
    pixels = np.empty((len(grey), 3, *grey.shape[1:]), np.uint8)
    for colour, shade in enumerate(shades):
        chosen = colours == colour
        pixels[chosen] = shade[:, grey.numpy()[chosen]].swapaxes(0, 1)
    return LabelledImages(torch.from_numpy(pixels), torch.from_numpy(colours), digits)


def _read_idx(folder: Path, stem: str, dimensions: int) -> Tensor:
    found = sorted(filter(Path.is_file, folder.glob(f"{stem}[-.]idx{dimensions}-ubyte*")))
    if not found:
        raise ArgumentError(f"{folder} has no MNIST file {stem}-idx{dimensions}-ubyte[.gz]")
    path, start = found[0], 4 + 4 * dimensions
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, *shape = struct.unpack_from(f">{1 + dimensions}I", data)
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error) as error:
        raise ArgumentError(f"{path} is damaged: {error}") from None
    if magic != 0x800 + dimensions or len(data) - start != math.prod(shape):
        raise ArgumentError(f"{path} is damaged, or is not an idx file of bytes")
    return torch.from_numpy(np.frombuffer(data, np.uint8, offset=start).reshape(shape).copy())
