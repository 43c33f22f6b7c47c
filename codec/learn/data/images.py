"""Image files to RGB tensors and back."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from codec.errors import ArgumentError
from codec.util.files import StrPath, atomic_write
from codec.util.images.flattening import flat_rgb
from codec.util.images.formats import file_bytes
from codec.util.images.reading import read_rgb

MAX_PIXELS = 2**26
PIXEL_SLACK = 0.001  # by which rounding may carry a float past 0 or 1


def check_size(height: int, width: int, name: object = "the image") -> None:
    if min(height, width) < 1 or height * width > MAX_PIXELS:
        raise ArgumentError(
            f"{name} is {width} x {height}; the limit is 1 to {MAX_PIXELS:,} pixels"
        )


def check_fits(
    image: Tensor, size: tuple[int, int] | None, *, grey: bool = False, name: object = "the image"
) -> None:
    """Refuse an image [C, H, W] that a model of this `size`, or a `grey` one, would cut down."""
    height, width = image.shape[-2:]
    if size is not None and (height > size[0] or width > size[1]):
        raise ArgumentError(
            f"{name} is {width} x {height}, and the model keeps only {size[1]} x {size[0]} pixels."
            " Use a model for any size, or shrink the image with --resize, or resize=True"
        )
    if grey and len(one_plane_if_grey(image)) > 1:
        raise ArgumentError(
            f"{name} is in colour, and the model keeps only grey."
            " Use a model for colour, or drop the colours with --resize, or resize=True"
        )


def read_image(path: StrPath, *, flatten: bool = False) -> Tensor:
    """An image as a viewer shows it: upright uint8 sRGB [3, H, W].

    What that cannot hold, such as transparency or a second page, is refused unless `flatten`.
    """
    return _planes(read_rgb(path, flatten=flatten, check_size=check_size))


def write_image(path: StrPath, image: Tensor) -> None:
    """Save a uint8 image, or a float one from 0 to 1, in the format that the suffix names."""
    data = image_bytes(path, image)
    with atomic_write(path) as file:
        file.write(data)


def image_bytes(path: StrPath, image: Tensor) -> bytes:
    """What `write_image` would put in the file. A grey image is stored as grey."""
    if image.ndim != 3 or len(image) not in (1, 3):
        raise ArgumentError(f"an image has the shape [3 or 1, H, W], not {list(image.shape)}")
    if not (image.dtype == torch.uint8 or image.is_floating_point()) or image.isnan().any():
        raise ArgumentError("an image is uint8, or floats from 0 to 1")
    check_size(*image.shape[1:])
    picture = to_pillow(image)
    return file_bytes(
        path, picture.getchannel(0) if len(one_plane_if_grey(image)) == 1 else picture
    )


def one_plane_if_grey(image: Tensor) -> Tensor:
    """So that a grey image [C, H, W] comes back with no specks of colour."""
    return image[:1] if all(plane.equal(image[0]) for plane in image[1:]) else image


def as_floats(images: Tensor) -> Tensor:
    """uint8, or floats from 0 to 1, as float32."""
    return images.float() if images.is_floating_point() else images / 255


def as_pixels(image: Tensor) -> Tensor:
    """Floats from 0 to 1 to uint8. It spoils `image`, to spare a large photo's memory."""
    return image.mul_(255).round_().to("cpu", torch.uint8)


def from_pillow(image: Image.Image, name: object = "the image") -> Tensor:
    return _planes(flat_rgb(image, name, flatten=True))


def _planes(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def to_pillow(image: Tensor) -> Image.Image:
    if image.is_floating_point():
        image = (image.clamp(0, 1) * 255).round().byte()
    return Image.fromarray(image.expand(3, -1, -1).permute(1, 2, 0).numpy(force=True))


def resize(image: Tensor, height: int, width: int) -> Tensor:
    """Stretch an image [3, H, W], uint8 or float from 0 to 1, to another size."""
    if image.shape[1:] == (height, width):
        return image
    if not image.is_floating_point():
        return from_pillow(to_pillow(image).resize((width, height), Image.Resampling.BICUBIC))
    batch = torch.nn.functional.interpolate(
        image[None].float(), (height, width), mode="bicubic", antialias=True
    )
    return batch[0].clamp_(0, 1)
