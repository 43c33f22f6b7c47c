"""The encoder and the decoder, between images and latent maps [B, C, rows, columns]."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from codec.sharing.config import Config


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features + change


def _body(config: Config) -> list[nn.Module]:
    width = config.filters
    return [
        Residual(nn.Conv2d(width, width, 3, padding=1), nn.SiLU(), nn.Conv2d(width, width, 1))
        for _ in range(config.depth)
    ]


class _GroupedLinear(nn.Module):
    """One linear map for each group of channels, from all of its cells to a map of `shape`."""

    def __init__(self, groups: int, inputs: int, outputs: int, shape: tuple[int, int]) -> None:
        super().__init__()
        weight = torch.empty(groups, inputs // groups, outputs // groups)
        bound = (groups / inputs) ** 0.5
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.shape = shape

    def forward(self, features: Tensor) -> Tensor:
        grouped = features.reshape(len(features), len(self.weight), -1).transpose(0, 1)
        mapped = (grouped @ self.weight).transpose(0, 1).reshape(len(features), -1, *self.shape)
        return mapped.contiguous(memory_format=torch.channels_last)


def _bottleneck(config: Config, *, inward: bool) -> nn.Module:
    if config.size is None:
        widths = config.filters, config.latent_channels
        return nn.Conv2d(widths[not inward], widths[inward], 1)
    rows, columns = (-(-side // config.patch) for side in config.size)
    features = config.filters * rows * columns
    if inward:
        return _GroupedLinear(config.groups, features, config.latent_channels, (1, 1))
    return _GroupedLinear(config.groups, config.latent_channels, features, (rows, columns))


class Encoder(nn.Module):
    """Each cell reads a window of twice the patch, so that neighbouring cells overlap."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.patch = config.patch
        self.layers = nn.Sequential(
            nn.Conv2d(config.channels * config.patch**2, config.filters, 2),
            *_body(config),
            _bottleneck(config, inward=True),
        )
        # Equal variances spread the support over all positions. One that most images used could
        # not be hidden, since decoys cannot stand there any more often. A tile of a photo has
        # too much of its energy in a few entries for that.
        self.balance: nn.Module = nn.Identity()
        if config.size is not None:
            self.balance = nn.BatchNorm2d(config.latent_channels, affine=False)

    def forward(self, images: Tensor) -> Tensor:
        half = self.patch // 2
        below, right = (half + -side % self.patch for side in images.shape[2:])
        padded = functional.pad(4 * images - 2, (half, right, half, below), mode="replicate")
        cells = functional.pixel_unshuffle(padded, self.patch)
        latent: Tensor = self.balance(
            self.layers(cells.contiguous(memory_format=torch.channels_last)).float()
        )
        return latent


class Decoder(nn.Module):
    """Its images are not clamped to the range from 0 to 1."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.patch, self.size = config.patch, config.size
        self.layers = nn.Sequential(
            _bottleneck(config, inward=False),
            *_body(config),
            nn.Conv2d(config.filters, config.channels * config.patch**2, 2, padding=1),
        )

    def forward(self, latent: Tensor) -> Tensor:
        cells = self.layers(latent.contiguous(memory_format=torch.channels_last))
        height, width = self.size or (self.patch * side for side in latent.shape[2:])
        half = self.patch // 2
        images = functional.pixel_shuffle(cells.contiguous(), self.patch)
        return images[:, :, half : half + height, half : half + width].float() / 4 + 0.5


@torch.no_grad()
def start_as_transform(encoder: Encoder, decoder: Decoder, images: Tensor) -> None:
    """Make a fully convolutional pair the principal components of the patches of `images`.

    From random weights, training takes far longer to reach what this transform gives at once.
    """
    weights = [
        layers[end].get_parameter("weight")
        for layers in (encoder.layers, decoder.layers)
        for end in (0, -1)
    ]
    analysis, narrowing, widening, synthesis = weights
    patches = functional.pixel_unshuffle(4 * images - 2, encoder.patch).movedim(1, -1).flatten(0, 2)
    energies, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
    count = min(*narrowing.shape[:2], len(axes))
    # The bodies then see features of more even sizes than the components have.
    gains = (0.7 * energies.flip(0)[:count].clamp_min(1e-3) ** -0.25).view(-1, 1, 1, 1)
    basis = functional.pixel_shuffle(axes.flip(1).T[:count, :, None, None], encoder.patch)
    kernels = functional.pixel_unshuffle(
        functional.pad(basis, [encoder.patch // 2] * 4), encoder.patch
    )
    for layer in *encoder.layers, *decoder.layers:
        last = layer[-1] if isinstance(layer, Residual) else layer
        for parameter in last.parameters():
            parameter *= 0.01
    diagonal = torch.eye(count)[:, :, None, None]
    analysis[:count] = kernels * gains
    narrowing[:count, :count] = diagonal / gains
    widening[:count, :count] = diagonal * gains
    synthesis[:, :count] = (kernels / gains).transpose(0, 1).flip(2, 3)


def to_groups(latent: Tensor, config: Config) -> Tensor:
    """A latent map as [B, tile rows, tile columns, groups, length]."""
    side, (count, channels, rows, _) = config.tile_cells, latent.shape
    tiles = latent.reshape(count, channels, rows // side, side, -1, side).permute(0, 2, 4, 1, 3, 5)
    return tiles.reshape(*tiles.shape[:3], config.groups, config.length)


def to_map(groups: Tensor, config: Config) -> Tensor:
    """The inverse of `to_groups`."""
    side = config.tile_cells
    tiles = groups.reshape(*groups.shape[:3], config.latent_channels, side, side)
    return tiles.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)


def distortion(decoded: Tensor, images: Tensor) -> Tensor:
    """The mean squared error, forgiving the overshoot that clamping will remove."""
    error = decoded - images
    with torch.no_grad():
        counts = ~(((images <= 0) & (error < 0)) | ((images >= 1) & (error > 0)))
    return (error * counts).square().mean()
