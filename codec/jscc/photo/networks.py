"""The encoder and the decoder: a lapped linear code, and networks that bend it.

Each block of 8 x 8 pixels gives one symbol in each of 64 planes, the most useful plane first. Both
halves are convolutions alone, so a pixel depends on a bounded neighbourhood.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from codec.jscc.photo.emphasis import BLOCK, BLOCK_VALUES
from codec.learn.training.layers import silent
from codec.util.checks import checked_integer

PLANES = 64
_CELL = BLOCK // 2  # the side of the cells in which the decoder finishes the picture
_CELL_VALUES = 3 * _CELL**2
_SETTING_WIDTH = 64
_HIGHEST_GATE = 4.0
_QUIET = 0.01  # a symbol's power below which it counts as empty; the usual power is 1
_DETAIL = 0.05  # the size of the decoder's finishing touches, in pixel values


@dataclass(frozen=True)
class Shape:
    """The networks' channels, and their numbers of layers."""

    width: int = 64
    encoder_layers: int = 5
    decoder_layers: int = 6
    finish_width: int = 32
    finish_layers: int = 2

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            checked_integer(value, name, 1, 1024 if name.endswith("width") else 16)

    @property
    def encoder_reach(self) -> int:
        """How many blocks away an input can change an output."""
        return 1 + self.encoder_layers

    @property
    def decoder_reach(self) -> int:
        return 1 + self.decoder_layers + math.ceil((self.finish_layers + 1) * _CELL / BLOCK)


class Encoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.setting = _setting_network(2)
        self.linear = nn.Conv2d(BLOCK_VALUES, PLANES, 2, bias=False)
        self.scales = nn.Buffer(torch.ones(PLANES, 1, 1))
        self.mixer = _Mixer(shape.width, shape.encoder_layers)

    def forward(self, pictures: Tensor, snr_db: Tensor, planes: Tensor) -> Tensor:
        """Flattened pictures to all the planes [B, 64, H / 8, W / 8]. The settings are [B]."""
        setting = self.setting(torch.stack([_centred_snr(snr_db), _centred_planes(planes)], dim=1))
        # Half a block of margin makes each block's window 16 x 16, centred on it.
        windows = _to_channels(functional.pad(pictures, (BLOCK // 2,) * 4, "replicate"), BLOCK)
        code: Tensor = self.mixer(self.linear(windows) * self.scales, setting)[0]
        return code


class Decoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.setting = _setting_network(4)
        self.mixer = _Mixer(shape.width, shape.decoder_layers)
        self.scales = nn.Buffer(torch.ones(PLANES, 1, 1))
        self.linear = nn.Conv2d(PLANES, BLOCK_VALUES, 2, bias=False)
        self.hints = nn.Conv2d(shape.width, 4 * shape.finish_width, 1)
        self.enter = nn.Conv2d(_CELL_VALUES, shape.finish_width, 1)
        self.finish = nn.ModuleList(_Layer(shape.finish_width) for _ in range(shape.finish_layers))
        self.leave = silent(nn.Conv2d(shape.finish_width, _CELL_VALUES, 3, padding=1))

    def forward(
        self, heard: Tensor, snr_db: Tensor, planes: Tensor, heard_db: Tensor, gain: Tensor
    ) -> Tensor:
        """Noisy planes, zero where nothing was sent, to flattened pictures.

        The encoder was told `snr_db`, and its code was divided by `gain`. `heard_db` is the SNR
        after any fade.
        """
        known = _centred_snr(snr_db), _centred_planes(planes), _centred_snr(heard_db), gain.log()
        setting = self.setting(torch.stack(known, dim=1))
        level = gain * (1 + 10 ** (-heard_db / 10)).rsqrt()  # a deep fade must not swamp the layers
        code, features = self.mixer(heard * level.view(-1, 1, 1, 1), setting)
        windows = self.linear(functional.pad(code * self.scales, (1,) * 4, "replicate"))
        cells = _to_pixels(windows, 2)[..., 1:-1, 1:-1]  # of 4 x 4 pixels, less the margin
        x = self.enter(cells / (2 * _DETAIL)) + _to_pixels(self.hints(features), 2)
        for layer in self.finish:
            x = layer(x, setting)
        cells = cells.float() + _DETAIL * self.leave(x)
        return _to_pixels(cells, _CELL).contiguous()


@torch.no_grad()
def start_linear(encoder: Encoder, decoder: Decoder, pictures: Tensor) -> None:
    """Make the two the best code of single blocks for some flattened pictures.

    That is the blocks' principal axes, each scaled by its variance^(-1/4).
    """
    blocks = _to_channels(pictures, BLOCK).permute(0, 2, 3, 1).reshape(-1, BLOCK_VALUES)
    variances, axes = torch.linalg.eigh((blocks.T @ blocks / len(blocks)).double())
    spreads = variances.flip(0)[:PLANES].clamp(min=1e-6).sqrt()
    scales = (spreads * spreads[: PLANES // 3].mean()).rsqrt().view(-1, 1, 1)
    encoder.scales.copy_(scales)
    decoder.scales.copy_(1 / scales)
    patterns = _to_pixels(axes.flip(1).T[:PLANES, :, None, None], BLOCK)
    windows = functional.pad(patterns, (BLOCK // 2,) * 4)
    encoder.linear.weight.copy_(_to_channels(windows, BLOCK))
    cells = _to_channels(_to_channels(windows, _CELL), 2)
    decoder.linear.weight.copy_(cells.transpose(0, 1).flip(2, 3))


class _Mixer(nn.Module):
    """Planes to planes: each symbol is scaled by a gate, and gains a term. It starts as neither.

    In the encoder the gates move power between quiet and busy places. In the decoder they weigh
    each symbol against the noise.
    """

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.values, self.powers = nn.Conv2d(PLANES, width, 1), nn.Conv2d(PLANES, width, 1)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(layers))
        self.gates = silent(nn.Conv2d(width, PLANES, 1))
        self.terms = silent(nn.Conv2d(width, PLANES, 1))
        self.shifts = silent(nn.Linear(_SETTING_WIDTH, PLANES))

    def forward(self, planes: Tensor, setting: Tensor) -> tuple[Tensor, Tensor]:
        powers = planes.square() + _QUIET
        # Faint and strong edges look more alike to the layers after this division.
        size = powers.mean(dim=1, keepdim=True) ** 0.25
        x = self.values(planes / size) + self.powers(powers.log() / 2 + 1)
        for layer in self.layers:
            x = layer(x, setting)
        shifts = self.shifts(setting).float()[..., None, None] - math.log(_HIGHEST_GATE - 1)
        gates = _HIGHEST_GATE * (self.gates(x) + shifts).sigmoid()
        return planes * gates + size * self.terms(x), x


class _Layer(nn.Module):
    """A residual layer with a gated unit, which the setting opens and shuts."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.values = nn.Conv2d(width, width, 3, padding=1)
        self.gates = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.shifts = nn.Linear(_SETTING_WIDTH, width)
        self.leave = nn.Conv2d(width, width, 1, bias=False)

    def forward(self, x: Tensor, setting: Tensor) -> Tensor:
        gates = self.gates(x) + self.shifts(setting)[..., None, None]
        # Bounded gates keep a picture unlike any in training from growing layer by layer.
        change: Tensor = self.leave(self.values(x) * functional.hardtanh(gates, 0.0, 3.0))
        return x + change


def _setting_network(inputs: int) -> nn.Module:
    width = _SETTING_WIDTH
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU())


def _centred_snr(snr_db: Tensor) -> Tensor:
    return (snr_db - 10) / 6


def _centred_planes(planes: Tensor) -> Tensor:
    return 1.5 * (planes / 22).log2()


def _to_channels(x: Tensor, side: int) -> Tensor:
    """Squares of `side` x `side` to channels, in the order that is quick for channels-last."""
    batch, channels, height, width = x.shape
    x = x.permute(0, 2, 3, 1).reshape(batch, height // side, side, width // side, side * channels)
    return x.transpose(2, 3).flatten(3).permute(0, 3, 1, 2)


def _to_pixels(x: Tensor, side: int) -> Tensor:
    """The inverse of `_to_channels`."""
    batch, _, height, width = x.shape
    x = x.permute(0, 2, 3, 1).reshape(batch, height, width, side, -1).transpose(2, 3)
    return x.reshape(batch, height * side, width * side, -1).permute(0, 3, 1, 2)
