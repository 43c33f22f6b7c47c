"""How commands read and write a picture. torch is imported late, so that help is quick."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from codec.cli.output_files import Outputs

if TYPE_CHECKING:
    from torch import Tensor

LEAST_PSNR_DB = 20  # under this, text is unreadable and a photo is a blur

flatten_option = click.option(
    "--flatten",
    is_flag=True,
    help="Accept an image that loses something as one opaque page of 8-bit sRGB: transparency,"
    " more pages, or the range of its values.",
)
resize_option = click.option(
    "--resize",
    is_flag=True,
    help="Accept an image that has more pixels or colours than the model keeps.",
)


def read_picture(
    path: Path,
    *,
    flatten: bool,
    size: tuple[int, int] | None = None,
    grey: bool = False,
    resize: bool = False,
) -> "Tensor":
    """uint8 [3, H, W], or [1, H, W] if it is grey. `size` and `grey` are what the model keeps."""
    from codec.learn.data.images import check_fits, one_plane_if_grey, read_image

    image = one_plane_if_grey(read_image(path, flatten=flatten))
    if not resize:
        check_fits(image, size, grey=grey, name=path)
    return image


def write_picture(outputs: Outputs, path: Path, image: "Tensor") -> None:
    """In the format that the suffix names. `check_format` refuses it before the work."""
    from codec.learn.data.images import image_bytes

    outputs.write(path, image_bytes(path, image))
