"""The ways to turn an image into a codeword, public part first, and back."""

import math

import torch
from torch import Tensor, nn

from codec.channels.reference import POWER_FLOOR, unit_power
from codec.jscc.attribute import networks
from codec.jscc.attribute.config import Config
from codec.jscc.attribute.eraser import Eraser

DECODER_LIMIT = 8.0  # a deep fade gives huge values, which say nothing
_LOUDEST_PILOT = 2.5  # a file holds private symbols up to 4
_LEAST_PILOT = 0.1
_MOST_LEVEL = 2.0


class Coder(nn.Module):
    """`analyse` gives codewords of any power; `synthesise` takes each part at unit power."""

    decoder: nn.Module

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config

    def analyse(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def synthesise(self, code: Tensor) -> Tensor:
        return networks.to_pixel_range(self.decoder(code))

    def stand_in(self, code: Tensor) -> Tensor:
        """Replace the private part by one that says nothing about the image."""
        return nn.functional.pad(self.parts(code)[0], (0, self.config.private_symbols))

    def parts(self, code: Tensor) -> tuple[Tensor, Tensor]:
        public = self.config.public_symbols
        return code[:, :public], code[:, public:]


class JointCoder(Coder):
    """Deep JSCC: one encoder and one decoder."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.encoder = networks.encoder(config, 3, config.symbols)
        self.decoder = networks.decoder(config, config.symbols, 3)

    def analyse(self, images: Tensor) -> Tensor:
        code: Tensor = self.encoder(images)
        return code


class DibCoder(Coder):
    """The paper's public encoder f_t, private encoder f_s and decoder."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.encoder = networks.encoder(config, 3, config.public_symbols)
        self.private_encoder = networks.encoder(config, 3, config.private_symbols)
        self.decoder = networks.decoder(config, config.symbols, 3)

    def analyse(self, images: Tensor) -> Tensor:
        return torch.cat([self.encoder(images), self.private_encoder(images)], dim=1)


class ProjectingCoder(JointCoder):
    """Deep JSCC, with the code turned so that the directions that tell classes apart come last."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.centre = nn.Buffer(torch.zeros(config.symbols))
        self.basis = nn.Buffer(torch.eye(config.symbols))
        self.inverse = nn.Buffer(torch.eye(config.symbols))

    def analyse(self, images: Tensor) -> Tensor:
        return (unit_power(self.encoder(images)) - self.centre) @ self.basis

    def synthesise(self, code: Tensor) -> Tensor:
        return super().synthesise(code @ self.inverse + self.centre)


class ErasingCoder(JointCoder):
    """Deep JSCC, with an `Eraser` between the encoder and the channel.

    Each part is sent at unit power, which loses its size. So the code gives up its two weakest
    directions, and the private part ends with the public part's log size and a constant pilot.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        kept = config.symbols - 2
        self.eraser = Eraser(config.public_symbols, config.private - 2)
        self.pilot = min(math.sqrt(config.private) / 2, _LOUDEST_PILOT)
        self.centre = nn.Buffer(torch.zeros(config.symbols))
        self.basis = nn.Buffer(torch.eye(config.symbols, kept))
        self.inverse = nn.Buffer(torch.eye(kept, config.symbols))

    def split(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's output as the eraser's public and private inputs."""
        return self.parts((encoded - self.centre) @ self.basis)

    def analyse(self, images: Tensor) -> Tensor:
        public, private = self.eraser(*self.split(self.encoder(images)))
        level = (public.square().mean(dim=1, keepdim=True) + POWER_FLOOR).log() / 2
        level = level.clamp(-_MOST_LEVEL, _MOST_LEVEL)
        ending = self.pilot * torch.cat([level, torch.ones_like(level)], dim=1)
        return torch.cat([public, private, ending], dim=1)

    def synthesise(self, code: Tensor) -> Tensor:
        public, private = self.parts(code)
        private, level, pilot = private.tensor_split([-2, -1], dim=1)
        pilot = pilot.clamp_min(_LEAST_PILOT * self.pilot)
        size = (level / pilot).clamp(-_MOST_LEVEL, _MOST_LEVEL).exp()
        parts = self.eraser.undo(unit_power(public) * size, private * self.pilot / pilot)
        return self.render(unit_power(torch.cat(parts, dim=1) @ self.inverse + self.centre))

    def render(self, encoded: Tensor) -> Tensor:
        """Images from the encoder's outputs at unit power."""
        return super().synthesise(encoded.clamp(-DECODER_LIMIT, DECODER_LIMIT))

    def stand_in(self, code: Tensor) -> Tensor:
        return nn.functional.pad(super().stand_in(code)[:, :-1], (0, 1), value=self.pilot)


class ClassMaps(nn.Module):
    """One affine map for each class, applied to the columns of [B, inputs, N]."""

    def __init__(self, classes: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.matrix = nn.Parameter(torch.eye(outputs, inputs).repeat(classes, 1, 1))
        self.offset = nn.Parameter(torch.zeros(classes, outputs))

    def forward(self, values: Tensor, labels: Tensor) -> Tensor:
        # A product, unlike indexing, has a gradient that adds up in a fixed order.
        chosen = nn.functional.one_hot(labels, len(self.offset)).to(values.dtype)
        matrix = (chosen @ self.matrix.flatten(1)).view(len(labels), *self.matrix.shape[1:])
        return torch.baddbmm((chosen @ self.offset)[..., None], matrix, values)

    def assign(self, maps: tuple[Tensor, Tensor]) -> None:
        self.matrix.copy_(maps[0])
        self.offset.copy_(maps[1])


class LabelCoder(Coder):
    """The private part is only a classifier's label; the public part is coded given that label.

    Each class has its own map of colours into the encoder and out of the decoder.
    """

    def __init__(self, config: Config, extra_inputs: int = 0) -> None:
        super().__init__(config)
        classes, axes = len(config.classes), config.colour_axes
        self.classifier = networks.encoder(config, 3, classes, small=True)
        self.from_colours = ClassMaps(classes, 3, axes)
        self.encoder = networks.encoder(config, axes, config.public_symbols)
        self.decoder = networks.decoder(config, config.public_symbols + extra_inputs, axes)
        self.to_colours = ClassMaps(classes, axes, 3)
        self.constellation = nn.Buffer(torch.zeros(classes, config.private_symbols))

    def analyse(self, images: Tensor) -> Tensor:
        labels = self.classifier(images).argmax(dim=1)
        return torch.cat([self.public_code(images, labels), self.constellation[labels]], dim=1)

    def synthesise(self, code: Tensor) -> Tensor:
        public, private = self.parts(code)
        return self.render(public, (private @ self.constellation.T).argmax(dim=1))

    def stand_in(self, code: Tensor) -> Tensor:
        return torch.cat([self.parts(code)[0], self.constellation[0].expand(len(code), -1)], dim=1)

    def public_code(self, images: Tensor, labels: Tensor) -> Tensor:
        planes = self.from_colours(images.flatten(2), labels).unflatten(2, images.shape[2:])
        code: Tensor = self.encoder(planes)
        return code

    def render(self, public: Tensor, labels: Tensor) -> Tensor:
        planes = self.decoder(public)
        images = self.to_colours(planes.flatten(2), labels).unflatten(2, planes.shape[2:])
        return networks.to_pixel_range(images)


class SwapCoder(LabelCoder):
    """A label coder whose decoder also reads the label, with each class's public code whitened."""

    def __init__(self, config: Config) -> None:
        classes, public = len(config.classes), config.public_symbols
        super().__init__(config, extra_inputs=classes)
        self.whiten = ClassMaps(classes, public, public)
        self.unwhiten = ClassMaps(classes, public, public)

    def raw_code(self, images: Tensor, labels: Tensor) -> Tensor:
        return unit_power(super().public_code(images, labels))

    def render_raw(self, raw: Tensor, labels: Tensor) -> Tensor:
        one_hot = nn.functional.one_hot(labels, len(self.config.classes))
        # At unit power, like the code beside it.
        return super().render(torch.cat([raw, one_hot * one_hot.shape[1] ** 0.5], dim=1), labels)

    def public_code(self, images: Tensor, labels: Tensor) -> Tensor:
        code: Tensor = self.whiten(self.raw_code(images, labels)[..., None], labels)[..., 0]
        return code

    def render(self, public: Tensor, labels: Tensor) -> Tensor:
        return self.render_raw(unit_power(self.unwhiten(public[..., None], labels)[..., 0]), labels)


CODERS: dict[str, type[Coder]] = {
    "joint": JointCoder,
    "adversarial": JointCoder,
    "dib": DibCoder,
    "project": ProjectingCoder,
    "erase": ErasingCoder,
    "align": LabelCoder,
    "swap": SwapCoder,
}
