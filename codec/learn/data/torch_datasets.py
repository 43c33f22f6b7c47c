"""Any torch `Dataset` of images, read once into memory."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils import data

from codec.errors import ArgumentError
from codec.learn.data.datasets import MAX_CLASSES, Dataset, LabelledImages, check_memory, split_off
from codec.learn.data.images import PIXEL_SLACK, check_size, from_pillow, resize

Items = data.Dataset[Any] | Iterable[Any]
AnyDataset = Dataset | data.Dataset[Any]
Label = int | str
_UNLABELLED = "unlabelled"


def as_dataset(dataset: AnyDataset) -> Dataset:
    return dataset if isinstance(dataset, Dataset) else from_torch(dataset)


def from_torch(
    train: Items,
    test: Items | None = None,
    *,
    validation: Items | None = None,
    size: tuple[int, int] | None = None,
) -> Dataset:
    """A `Dataset` from torch's, whose items are images or (image, label) pairs.

    An image is Pillow's, a tensor [C, H, W] or an array [H, W, C], uint8 or from 0 to 1. A label is
    an integer or a string. A set that is not given is held out of `train`. Images are stretched to
    `size` (height, width); without it they must all have one size.
    """
    if size is not None:
        check_size(*size, "size")
    given = {"train": train, "test": test, "validation": validation}
    read = {name: _read(items, name, size) for name, items in given.items() if items is not None}
    if len({pixels.shape[2:] for pixels, _ in read.values()}) > 1:
        raise ArgumentError("the sets' images differ in size: give size=(height, width)")
    found = {label for _, labels in read.values() for label in labels}
    if len({type(label) for label in found}) > 1:
        raise ArgumentError("the labels must all be integers, all be strings, or all be absent")
    if len(found) > MAX_CLASSES:
        raise ArgumentError(f"there are {len(found)} different labels; the limit is {MAX_CLASSES}")
    numbers = {label: number for number, label in enumerate(sorted(found))}
    parts = {
        name: LabelledImages(pixels, torch.tensor([numbers[label] for label in labels]))
        for name, (pixels, labels) in read.items()
    }
    for name in "test", "validation":
        if name not in parts:
            parts["train"], parts[name] = split_off(parts["train"], name)
    classes = _class_names(list(numbers), getattr(train, "classes", ()))
    return Dataset(parts["train"], parts["validation"], parts["test"], classes)


def _class_names(labels: list[Label], known: Sequence[object]) -> tuple[str, ...]:
    """torchvision's data sets name their numbered classes in the attribute `classes`."""
    return tuple(
        str(known[label] if isinstance(label, int) and 0 <= label < len(known) else label)
        for label in labels
    )


def _read(items: Items, name: str, size: tuple[int, int] | None) -> tuple[Tensor, list[Label]]:
    images, labels = list[Tensor](), list[Label]()
    for index, item in enumerate(_each(items, name)):
        where = f"item {index} of the {name} set"
        image, *rest = item if isinstance(item, tuple | list) and item else (item,)
        pixels = _pixels(image, where)
        images.append(pixels if size is None else resize(pixels, *size))
        labels.append(_label(rest[0], where) if rest else _UNLABELLED)
        if images[-1].shape != images[0].shape:
            raise ArgumentError(f"{where} differs in size from item 0: give size=(height, width)")
        check_memory(len(items) if isinstance(items, Sized) else index + 1, *images[0].shape[1:])
    if not images:
        raise ArgumentError(f"the {name} set is empty")
    return torch.stack(images), labels


def _each(items: Any, name: str) -> Iterator[Any]:
    if isinstance(items, data.DataLoader):
        raise ArgumentError(f"the {name} set is a DataLoader: give its .dataset")
    if isinstance(items, Iterable) and not isinstance(items, str):
        return iter(items)
    if isinstance(items, Sized) and hasattr(items, "__getitem__") and not isinstance(items, str):
        return (items[index] for index in range(len(items)))
    raise ArgumentError(f"the {name} set must be a data set, not {type(items).__name__}")


def _pixels(image: object, where: str) -> Tensor:
    """uint8 [3, H, W], in memory of its own: a data set may reuse its buffer."""
    if isinstance(image, Image.Image):
        return from_pillow(image, where)
    if isinstance(image, np.ndarray):
        is_channels_last = image.ndim == 3 and image.shape[2] in (1, 3)
        image = torch.from_numpy((image.transpose(2, 0, 1) if is_channels_last else image).copy())
    if not isinstance(image, Tensor):
        raise ArgumentError(
            f"{where} must be an image or a pair (image, label), not {type(image).__name__}"
        )
    pixels = image.detach().cpu()[None] if image.ndim == 2 else image.detach().cpu()
    if pixels.ndim != 3 or len(pixels) not in (1, 3) or not pixels.numel():
        raise ArgumentError(f"{where} must be [3, H, W] or [1, H, W], not {list(image.shape)}")
    if pixels.is_floating_point():
        low, high = map(float, pixels.aminmax())
        if not (low >= -PIXEL_SLACK and high <= 1 + PIXEL_SLACK):
            raise ArgumentError(
                f"{where} runs from {low:g} to {high:g}, not within 0 to 1: leave out any Normalize"
            )
        pixels = (pixels.float() * 255).round().byte()
    elif pixels.dtype != torch.uint8:
        raise ArgumentError(f"{where} must hold uint8 or floats, not {pixels.dtype}")
    return pixels.expand(3, -1, -1).clone()


def _label(label: object, where: str) -> Label:
    if isinstance(label, Tensor | np.ndarray | np.generic):
        values = label.reshape(-1).tolist()
        label = values[0] if len(values) == 1 else values
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return int(label)
    if not isinstance(label, str):
        raise ArgumentError(f"{where} must have one label, an integer or a string: {label!r:.60}")
    return label
