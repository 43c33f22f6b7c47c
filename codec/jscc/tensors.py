"""Checks of the images, symbols and keys that callers give to a model."""

import torch
from torch import Tensor

from codec.channels import Pad
from codec.channels.rows import require_dense
from codec.errors import ArgumentError
from codec.learn.data.images import PIXEL_SLACK


def as_dense(values: Tensor, name: str, device: torch.device | None = None) -> Tensor:
    tensor = torch.as_tensor(values, device=device)
    require_dense(tensor, name)
    return tensor


def require_float32(weight: Tensor) -> None:
    if weight.dtype != torch.float32:
        raise ArgumentError(
            f"the model computes in float32, but its weights are {weight.dtype}:"
            " load it again, and leave out half(), bfloat16() or double()"
        )


def pad_of(key: bytes | None, nonce: bytes | None, first_index: int) -> Pad | None:
    if key is not None:
        return Pad(key, nonce or b"", first_index)
    if nonce is not None:
        raise ArgumentError(
            "a nonce needs its key: give both, or neither for what shows without the key"
        )
    return None


def checked_images(images: Tensor, *, batched: bool) -> Tensor:
    """In colour or grey, uint8 or from 0 to 1."""
    name, batch = ("images", "B, ") if batched else ("image", "")
    images = as_dense(images, name)
    if images.ndim != 3 + batched or images.shape[-3] not in (1, 3):
        shapes = f"[{batch}3, H, W] or [{batch}1, H, W]"
        raise ArgumentError(f"{name} must be {shapes}, not {describe(images)}")
    check_pixels(images)
    return images


def check_pixels(images: Tensor) -> None:
    if images.dtype == torch.uint8 or not images.numel():
        return
    if not images.is_floating_point():
        raise ArgumentError(f"an image must hold floats or uint8, not {describe(images)}")
    low, high = map(float, images.detach().aminmax())
    if not (low >= -PIXEL_SLACK and high <= 1 + PIXEL_SLACK):
        raise ArgumentError(f"images must lie from 0 to 1, not from {low:g} to {high:g}")


def checked_symbols(symbols: Tensor, width: int, device: torch.device) -> Tensor:
    """As float32."""
    symbols = as_dense(symbols, "symbols", device)
    if not symbols.is_floating_point() or symbols.shape[1:] != (width,):
        raise ArgumentError(f"symbols must be floats [B, {width}], not {describe(symbols)}")
    if not symbols.isfinite().all():
        position = (~symbols.isfinite()).nonzero()[0].tolist()
        raise ArgumentError(f"symbols must be finite, but the one at {position} is not")
    return symbols.float()


def describe(tensor: Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}"
