"""Labelled images in memory, and their split into training, validation and test images."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from codec.errors import ArgumentError

MAX_CLASSES = 256
MAX_DATASET_BYTES = 2**34
BATCH_SIZE = 500  # images at a time, where no gradients are kept
_MAX_HELD_OUT = 5000


@dataclass(frozen=True)
class LabelledImages:
    """uint8 `pixels` [N, 3, H, W] with private `labels` [N].

    `content` is an optional second label that should stay legible, such as the digit.
    """

    pixels: Tensor
    labels: Tensor
    content: Tensor | None = None

    def __post_init__(self) -> None:
        if self.pixels.dtype != torch.uint8 or self.pixels.ndim != 4 or self.pixels.shape[1] != 3:
            raise ArgumentError("pixels must be a uint8 tensor of shape [N, 3, H, W]")
        for labels in self.labels, self.content:
            if labels is not None and (labels.dtype, labels.shape) != (torch.int64, (len(self),)):
                raise ArgumentError("labels must be an int64 tensor with one entry for each image")

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, indices: Tensor | slice) -> "LabelledImages":
        content = None if self.content is None else self.content[indices]
        return LabelledImages(self.pixels[indices], self.labels[indices], content)

    def to(self, device: torch.device) -> "LabelledImages":
        content = None if self.content is None else self.content.to(device)
        return LabelledImages(self.pixels.to(device), self.labels.to(device), content)

    def images(self) -> Tensor:
        """The pixels as floats from 0 to 1."""
        return self.pixels.float().div_(255)

    def batches(self) -> Iterator["LabelledImages"]:
        for start in range(0, len(self), BATCH_SIZE):
            yield self[start : start + BATCH_SIZE]

    def map(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        """`function` of all the images, a batch at a time and without gradients."""
        with torch.no_grad():
            return torch.cat([function(batch.images()) for batch in self.batches()])


@dataclass(frozen=True)
class Dataset:
    """Three disjoint sets of images, the names of the labels, and how many files were skipped."""

    train: LabelledImages
    validation: LabelledImages
    test: LabelledImages
    classes: tuple[str, ...]
    skipped: int = 0

    def __post_init__(self) -> None:
        for name in "train", "validation", "test":
            labels = getattr(self, name).labels
            if len(labels) == 0:
                raise ArgumentError(f"too few images: none is left for the {name} set")
            if labels.min() < 0 or labels.max() >= len(self.classes):
                raise ArgumentError(f"{name} labels must be from 0 to {len(self.classes) - 1}")

    def to(self, device: torch.device) -> "Dataset":
        parts = self.train.to(device), self.validation.to(device), self.test.to(device)
        return Dataset(*parts, self.classes, self.skipped)

    def digest(self) -> str:
        """A hash of the training images and labels, by which a resumed run knows its data."""
        digest = hashlib.sha256(self.train.pixels.contiguous().numpy(force=True).data)
        digest.update(self.train.labels.numpy(force=True).tobytes())
        return digest.hexdigest()


def hold_out(names: Sequence[str]) -> tuple[list[int], list[int]]:
    """Positions of the names to keep, and of a tenth of them (at most 5,000) to hold out.

    The choice goes by a hash of each name, so adding files moves few of the others.
    """
    hashes = [hashlib.sha256(name.encode(errors="surrogateescape")).digest() for name in names]
    order = sorted(range(len(names)), key=hashes.__getitem__)
    count = min(-(-len(names) // 10), _MAX_HELD_OUT)
    return sorted(order[count:]), sorted(order[:count])


def split_off(images: LabelledImages, purpose: str = "") -> tuple[LabelledImages, LabelledImages]:
    """`hold_out` for images that have no names. Each `purpose` picks others."""
    kept, held = hold_out([f"{purpose} {index}".lstrip() for index in range(len(images))])
    return images[torch.tensor(kept).long()], images[torch.tensor(held).long()]


def check_memory(count: int, height: int, width: int) -> None:
    if count * 3 * height * width > MAX_DATASET_BYTES:
        raise ArgumentError(f"{count:,} images of this size need over 16 GiB: choose a smaller one")
