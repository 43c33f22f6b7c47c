"""`transmit` and `receive`: checks, choice of backend, and autograd over the fused kernels."""

from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from codec.channels import cpu, reference
from codec.channels.backends import Backend, choose_backend
from codec.channels.reuse import claim_words
from codec.channels.rows import as_rows, reals_per_symbol, shaped_like, widened
from codec.channels.streams import Noise, Pad
from codec.channels.transforms import uncompiled
from codec.errors import ArgumentError
from codec.util.checks import checked_integer


@uncompiled
def transmit(
    x: Tensor,
    *,
    private: int = 0,
    pad: Pad | None = None,
    noise: Noise | None = None,
    normalise: bool = True,
    backend: Backend = "auto",
) -> Tensor:
    """Turn codewords [B, ...] into channel symbols, in one pass.

    The last `private` symbols of a row are its private part. Each part of each row is scaled to
    unit power on its own, `pad` makes the private part uniform, and `noise` is added to all.
    """
    given, (x, private) = x, _checked_rows(x, private)
    kernels = _kernels(x, backend)
    with _claim(pad, x, private, normalise):
        if kernels is None:
            return shaped_like(given, _transmit_by_reference(x, private, normalise, pad, noise))
        # Autograd's bookkeeping costs more than a small batch's kernel.
        run: Any = _Transmit.apply if x.requires_grad else _transmit
        return shaped_like(given, run(x.float(), kernels, private, normalise, pad, noise))


def _claim(
    pad: Pad | None, x: Tensor, private: int, normalise: bool
) -> AbstractContextManager[None]:
    if pad is None:
        return nullcontext()
    if private == 0:
        raise ArgumentError("a pad needs private > 0: the number of symbols that it hides")
    return claim_words(pad, private, x.detach()[:, -private:], f"normalise={normalise}")


def _transmit_by_reference(
    x: Tensor, private: int, normalise: bool, pad: Pad | None, noise: Noise | None
) -> Tensor:
    rows, public = len(x), int(x.shape[1]) - private
    parts = list(widened(x).tensor_split([public], dim=1))
    if normalise:
        parts = [reference.unit_power(part) for part in parts]
    if pad is not None:
        parts[1] = reference.add_pad(parts[1], pad.words(rows, private).to(x.device))
    y = torch.cat(parts, dim=1)
    if noise is not None:
        y = y + noise.std * reference.normals(noise, rows, public, private).to(y)
    return y


@uncompiled
def receive(y: Tensor, *, private: int, pad: Pad, backend: Backend = "auto") -> Tensor:
    """Take the pad off the last `private` symbols of each row. Their noise comes out doubled."""
    given, (y, private) = y, _checked_rows(y, private)
    kernels = _kernels(y, backend)
    if kernels is not None:
        run: Any = _Receive.apply if y.requires_grad else _receive
        x: Tensor = run(y.float(), kernels, private, pad)
        return shaped_like(given, x)
    public, padded = widened(y).tensor_split([y.shape[1] - private], dim=1)
    opened = reference.remove_pad(padded, pad.words(len(y), private).to(y.device))
    return shaped_like(given, torch.cat([public, opened], dim=1))


def _checked_rows(x: Tensor, private: int) -> tuple[Tensor, int]:
    """The real rows, and the number of real symbols in their private part."""
    rows, reals = as_rows(x), reals_per_symbol(x)
    checked_integer(private, "private", 0, int(rows.shape[1]) // reals)
    return rows, int(private) * reals


def _kernels(x: Tensor, backend: Backend) -> Any:
    """The module whose kernels serve `x`, or None for the reference."""
    backend = choose_backend(x, backend)
    if backend == "triton":
        return import_module("codec.kernels.transmit")
    return cpu if backend == "cpu" else None


def _transmit(
    x: Tensor, kernels: Any, private: int, normalise: bool, pad: Pad | None, noise: Noise | None
) -> Tensor:
    pad_state = pad.state(len(x), private) if pad else None
    noise_state, std = (noise.state(), noise.std) if noise else (None, 0.0)
    y: Tensor = kernels.transmit(x.contiguous(), private, normalise, pad_state, noise_state, std)
    return y


class _Transmit(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        kernels: Any,
        private: int,
        normalise: bool,
        pad: Pad | None,
        noise: Noise | None,
    ) -> Tensor:
        x = x.contiguous()
        ctx.save_for_backward(x)
        ctx.kernels, ctx.options = kernels, (private, normalise, pad is not None)
        return _transmit(x, kernels, private, normalise, pad, noise)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_y: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        grad_x = ctx.kernels.transmit_backward(x, grad_y.contiguous(), *ctx.options)
        return grad_x, None, None, None, None, None


def _receive(y: Tensor, kernels: Any, private: int, pad: Pad) -> Tensor:
    x: Tensor = kernels.receive(y.contiguous(), private, pad.state(len(y), private))
    return x


class _Receive(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, y: Tensor, kernels: Any, private: int, pad: Pad) -> Tensor:
        ctx.public = y.shape[1] - private
        return _receive(y, kernels, private, pad)

    @staticmethod
    def backward(ctx: Any, grad_x: Tensor) -> tuple[Tensor | None, ...]:
        slope = grad_x.new_ones(grad_x.shape[1])
        slope[ctx.public :] = 1 / reference.PAD_GAIN
        return grad_x * slope, None, None, None
