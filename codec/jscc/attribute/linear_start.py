"""Networks that begin as the best linear code of the training images, and learn corrections to it.

From random weights, a short training ends below that code. Here is the way of an image through
64 symbols:

1. It becomes its 192 leading principal components.
2. The first 63, plus a correction from all 192, are sent with a constant, the pilot. Scaling to
   unit power scales the pilot too, so the decoder can undo it.
3. A fixed rotation evens the power over the symbols, since the pad clips loud ones.
4. The decoder estimates all 192 components, makes a picture of them, and retouches it.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample, interpolate, pad

from codec.jscc.attribute.config import Config
from codec.learn.data.datasets import LabelledImages
from codec.learn.training.layers import silent

_COMPONENTS_PER_SYMBOL = 3
_PILOT_POWER = 1 / 8  # against the other symbols' together: its noise scales the whole image
_LEAST_PILOT = 0.25  # of its usual size. Less than that is noise
_SENT_EXPONENT = -0.25  # scaling by this power of the variance is best for a linear code
_READ_EXPONENT = -0.4  # the encoder's correction learns faster from nearly white inputs
_ENCODER_WIDTH, _DECODER_WIDTH = 256, 512
_CORRECTION_SCALE, _WARP_SCALE, _DETAIL_SCALE = 0.5, 0.05, 0.1  # they suit one rate to all layers
_WARP_SIDE = 8
_PATCH_SIDE = 4
_MAX_FITTED_IMAGES = 20_000
_PASSES = 3
_LEAST_VARIANCE = 1e-4
_MIRROR_TOLERANCE = 1.1


def principal_axes(images: LabelledImages, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The mean image [D], its `count` leading axes [count, D] and their variances, falling.

    By subspace iteration, which needs one batch at a time in memory.
    """
    images = images[:: math.ceil(len(images) / _MAX_FITTED_IMAGES)]
    sums = [batch.images().flatten(1).sum(dim=0) for batch in images.batches()]
    mean = torch.stack(sums).sum(dim=0) / len(images)
    spanned = torch.randn(len(mean), min(count + 16, len(mean))).to(mean.device)
    for _ in range(_PASSES):
        basis, spanned = torch.linalg.qr(spanned).Q, torch.zeros_like(spanned)
        for batch in images.batches():
            centred = batch.images().flatten(1).sub_(mean)
            spanned.addmm_(centred.T, centred @ basis, alpha=1 / len(images))
    variances, turn = torch.linalg.eigh(basis.T @ spanned)
    axes = (basis @ turn).T.flip(0)[:count]
    return mean, axes, variances.flip(0)[:count].clamp_min(_LEAST_VARIANCE)


def start(coder: nn.Module, images: LabelledImages) -> None:
    """Fit every linear code in `coder` to `images`."""
    codes = [module for module in coder.modules() if isinstance(module, _LinearCode)]
    fitted = principal_axes(images, len(codes[0].axes))
    for code in codes:
        code.assign(*fitted)


def is_sound(coder: nn.Module) -> bool:
    """Whether the variances that a checkpoint gave can be used."""
    codes = (module for module in coder.modules() if isinstance(module, _LinearCode))
    return all(code.variances.min() > 0 for code in codes)


def is_symmetric(coder: nn.Module, held_out: LabelledImages) -> bool:
    """Whether the axes fit mirrored images about as well as real ones: so for faces, not for text.

    Mirrored images can then double the training set, which the corrections would learn by heart.
    """
    code = next(module for module in coder.modules() if isinstance(module, _LinearCode))

    def missed(images: Tensor) -> Tensor:
        centred = images.flatten(1) - code.mean
        return (centred - centred @ code.axes.T @ code.axes).square().sum(dim=1)

    mirrored = held_out.map(lambda images: missed(images.flip(3)))
    return bool(mirrored.sum() < _MIRROR_TOLERANCE * held_out.map(missed).sum())


class _LinearCode(nn.Module):
    """What an encoder and its decoder have in common, for a code of `symbols` symbols."""

    def __init__(self, config: Config, symbols: int) -> None:
        super().__init__()
        values = 3 * config.height * config.width
        self.components = min(_COMPONENTS_PER_SYMBOL * config.symbols, values)
        self.symbols, self.pilot = symbols, math.sqrt(_PILOT_POWER * symbols)
        self.mean = nn.Buffer(torch.zeros(values))
        self.axes = nn.Buffer(torch.zeros(self.components, values))
        self.variances = nn.Buffer(torch.ones(self.components))
        self.rotation = nn.Buffer(torch.eye(symbols))

    def assign(self, mean: Tensor, axes: Tensor, variances: Tensor) -> None:
        self.mean.copy_(mean)
        self.axes.copy_(axes)
        self.variances.copy_(variances)
        # The Hartley transform: orthogonal, and its own inverse.
        fourier = torch.fft.fft(torch.eye(self.symbols), norm="ortho")
        self.rotation.copy_(fourier.real - fourier.imag)

    def gains(self, exponent: float, count: int | None = None) -> Tensor:
        """The variances to a power, scaled to give the first `count` components unit power."""
        gains = self.variances**exponent
        return gains / (gains.square() * self.variances)[:count].mean().sqrt()


class LinearEncoder(_LinearCode):
    def __init__(self, config: Config, outputs: int) -> None:
        super().__init__(config, outputs)
        self.direct = _identity(self.components, outputs - 1, outputs - 1)
        self.correction = _correction(self.components, _ENCODER_WIDTH, outputs - 1)

    def forward(self, images: Tensor) -> Tensor:
        components = (images.flatten(1) - self.mean) @ self.axes.T
        code = self.direct(components * self.gains(_SENT_EXPONENT, self.symbols - 1))
        code = code + _CORRECTION_SCALE * self.correction(components * self.gains(_READ_EXPONENT))
        return pad(code, (0, 1), value=self.pilot) @ self.rotation


class LinearDecoder(_LinearCode):
    """The first `linear` inputs come from a `LinearEncoder`. Any others are extra hints."""

    def __init__(self, config: Config, inputs: int, linear: int) -> None:
        super().__init__(config, linear)
        self.shape = 3, config.height, config.width
        self.retouch = _Warp() if config.network == "mlp" else _Detail(2 * config.filters)
        self.direct = _identity(inputs - 1, self.components, linear - 1)
        outputs = self.components + self.retouch.controls
        self.correction = _correction(inputs - 1, _DECODER_WIDTH, outputs)
        self.trust = nn.Parameter(torch.ones(()))  # in the pilot. It falls on a noisy channel

    def forward(self, heard: Tensor) -> Tensor:
        code, pilot = (heard[:, : self.symbols] @ self.rotation).tensor_split([-1], dim=1)
        scale = (pilot / self.pilot).clamp_min(_LEAST_PILOT) ** -self.trust
        code = torch.cat([code * scale, heard[:, self.symbols :]], dim=1)
        correction, controls = self.correction(code).tensor_split([self.components], dim=1)
        components = self.direct(code) + _CORRECTION_SCALE * correction
        components = components / self.gains(_SENT_EXPONENT, self.symbols - 1)
        images = torch.addmm(self.mean, components, self.axes).view(-1, *self.shape)
        retouched: Tensor = self.retouch(images, controls)
        return retouched


class _Warp(nn.Module):
    """Moves pixels along a coarse field. A linear code needs many components to move an edge."""

    controls = 2 * _WARP_SIDE**2

    def forward(self, images: Tensor, controls: Tensor) -> Tensor:
        identity = torch.eye(2, 3, device=images.device)[None]
        field = _WARP_SCALE * controls.reshape(-1, 2, _WARP_SIDE, _WARP_SIDE)
        eye = torch.eye(_WARP_SIDE, device=images.device)[None]
        down, across = (interpolate(eye, side, mode="linear")[0] for side in images.shape[2:])
        moves = (down.T @ field @ across).permute(0, 2, 3, 1)
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 cannot name a pixel
            grid = affine_grid(identity, [1, *images.shape[1:]], align_corners=False) + moves
            return grid_sample(images.float(), grid, padding_mode="border", align_corners=False)


class _Detail(nn.Module):
    """Adds what convolutions over patches of the picture predict to be missing."""

    controls = 0

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, filters, _PATCH_SIDE, stride=_PATCH_SIDE),
            nn.SiLU(),
            nn.Conv2d(filters, filters, 3, padding=1),
            nn.SiLU(),
            silent(nn.Conv2d(filters, 3 * _PATCH_SIDE**2, 1)),
            nn.PixelShuffle(_PATCH_SIDE),
        )

    def forward(self, images: Tensor, controls: Tensor) -> Tensor:
        height, width = images.shape[2:]
        standard = pad(4 * images - 2, (0, -width % _PATCH_SIDE, 0, -height % _PATCH_SIDE))
        detail = self.layers(standard.contiguous(memory_format=torch.channels_last))
        return images.add(detail[..., :height, :width], alpha=_DETAIL_SCALE)


def _identity(inputs: int, outputs: int, passed: int) -> nn.Linear:
    """A layer that starts by passing on its first `passed` inputs."""
    layer = nn.Linear(inputs, outputs, bias=False)
    layer.weight.data = torch.eye(outputs, inputs) * (torch.arange(inputs) < passed)
    return layer


def _correction(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), silent(nn.Linear(width, outputs)))
