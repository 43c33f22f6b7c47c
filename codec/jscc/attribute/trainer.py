"""What the training stages of all schemes share, and the stages of plain deep JSCC."""

from collections.abc import Callable, Iterable
from functools import cached_property

import torch
from torch import Tensor, nn

from codec.channels import Channel
from codec.jscc.attribute.model import Model
from codec.jscc.attribute.networks import Network
from codec.jscc.attribute.protections import random_pad
from codec.jscc.attribute.recipe import Recipe
from codec.learn.audit.metrics import Quality, squared_errors
from codec.learn.data.datasets import Dataset, LabelledImages
from codec.learn.training.loop import Optimiser, Stage

_ADVERSARY_RATE, _ADVERSARY_BETAS = 2e-3, (0.5, 0.99)
_ADAPTING_RATE_SHARE = 1 / 2  # for a trained decoder that meets its protection
_KEYLESS_EVERY = 32  # rows


def distortion(images: Tensor, reconstructions: Tensor) -> Tensor:
    """1000 x the mean squared error: about 4 at 24 dB, so that the losses' weights are near 1."""
    return 1000 * nn.functional.mse_loss(reconstructions, images)


def quality_of(part: LabelledImages, reconstruct: Callable[[Tensor], Tensor]) -> Quality:
    return Quality.of_errors(part.map(lambda images: squared_errors(images, reconstruct(images))))


def through_channel(model: Model, images: Tensor, channel: Channel) -> Tensor:
    """What a key holder sees of `images`, with a pad and noise from torch's generator."""
    pad = random_pad()
    received = model.protection.hide(model.coder.analyse(images), pad, channel)
    return model.reconstruct(received, pad)


class VaryingChannel(Channel):
    """A channel at 0 dB whose noise is scaled, for each row, to an SNR drawn evenly in a range."""

    def __init__(self, at_0_db: Channel, low_db: float, high_db: float) -> None:
        super().__init__((low_db + high_db) / 2)
        self.noise_of = at_0_db.forward  # not a submodule: it has no state to save
        self.low_db, self.high_db = low_db, high_db

    def forward(self, x: Tensor) -> Tensor:
        snrs_db = torch.empty(len(x), 1).uniform_(self.low_db, self.high_db).to(x.device)
        noise: Tensor = self.noise_of(torch.zeros_like(x))
        return x + noise * 10 ** (-snrs_db / 20)


class Trainer(nn.Module):
    """A model, its data, and the networks that only training needs."""

    def __init__(self, model: Model, dataset: Dataset, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.config, self.dataset, self.recipe = model, model.config, dataset, recipe
        self.classes = len(dataset.classes)
        self.bob = model.channel(model.config.bob_snr_db)
        if recipe.snr_range_db is not None:
            self.bob = VaryingChannel(model.channel(0.0), *recipe.snr_range_db)
        self.eve = model.channel(model.config.eve_snr_db)
        self.assistants = nn.ModuleDict()
        self.mirrors = False
        for module in model.modules():
            if isinstance(module, Network):
                module.reduced = recipe.bfloat16

    def enlist(self, name: str, network: nn.Module) -> nn.Module:
        """Keep a network in the training state, but out of the model."""
        self.assistants[name] = network.to(self.model.device)
        return network

    def batch(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        batch = self.dataset.train[indices]
        return batch.images(), batch.labels

    def varied_batch(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """`batch`, with every other image mirrored if the data allows that."""
        batch = self.dataset.train[indices]
        if self.mirrors:
            batch.pixels[::2] = batch.pixels[::2].flip(3)
        return batch.images(), batch.labels

    @cached_property
    def final_codes(self) -> Tensor:
        """The training images' codewords. Only for stages that leave the encoders as they are."""
        return self.of_training_images(self.model.codewords)

    def of_training_images(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        """As the finished model gives it: with no dropout, and batch norm's stored statistics."""
        was_training = self.model.training
        self.model.eval()
        results = self.dataset.train.map(function)
        self.model.train(was_training)
        return results

    def optimiser(self, modules: Iterable[nn.Module]) -> Optimiser:
        return Optimiser(modules, self.recipe.rate)

    def adversary_optimiser(self, modules: Iterable[nn.Module]) -> Optimiser:
        # Its rate stays up while the encoder's falls, so that it ends ahead of the encoder.
        return Optimiser(modules, _ADVERSARY_RATE, betas=_ADVERSARY_BETAS, decay=False)

    def decoder_optimiser(self) -> Optimiser:
        return Optimiser([self.model.coder.decoder], _ADAPTING_RATE_SHARE * self.recipe.rate)

    def validate(self, reconstruct: Callable[[Tensor], Tensor] | None = None) -> dict[str, float]:
        quality = quality_of(self.dataset.validation, reconstruct or self.whole_link)
        return {"validation PSNR": quality.pooled, "images' mean": quality.mean}

    def whole_link(self, images: Tensor) -> Tensor:
        return through_channel(self.model, images, self.bob)

    def unprotected(self, images: Tensor) -> Tensor:
        """Bob's reconstruction if the codeword were sent as it is."""
        code = self.model.coder.analyse(images)
        return self.model.synthesise(self.bob.send(code, private=self.config.private_symbols))

    def autoencoder_stage(
        self,
        reconstruct: Callable[[Tensor], Tensor],
        finish: Callable[[], None] | None = None,
    ) -> Stage:
        """Train the encoder and the decoder on distortion alone."""
        coder = self.model.coder
        optimiser = self.optimiser([coder.get_submodule("encoder"), coder.decoder])

        def step(indices: Tensor) -> dict[str, Tensor]:
            images, _ = self.varied_batch(indices)
            loss = distortion(images, reconstruct(images))
            optimiser.minimise(loss)
            return {"distortion": loss}

        validate = lambda: self.validate(None if finish else reconstruct)  # noqa: E731
        return Stage("autoencoder", self.recipe.epochs, step, [optimiser], validate, finish)

    def decoder_stage(self) -> Stage:
        """Adapt the decoder to the protection, with the encoders frozen."""
        model, optimiser = self.model, self.decoder_optimiser()

        def step(indices: Tensor) -> dict[str, Tensor]:
            pad = random_pad()
            received = model.protection.hide(self.final_codes[indices], pad, self.bob)
            loss = self.decoder_loss(indices, model.protection.reveal(received, pad))
            optimiser.minimise(loss)
            return {"distortion": loss}

        return Stage("decoder", self.recipe.protection_epochs, step, [optimiser], self.validate)

    def decoder_loss(self, indices: Tensor, code: Tensor) -> Tensor:
        """Distortion, with a few rows decoded keyless so that the decoder learns that too."""
        if self.config.coder in ("dib", "project"):
            keyless, keyed = code.tensor_split([len(code) // _KEYLESS_EVERY])
            code = torch.cat([self.model.coder.stand_in(keyless), keyed])
        return distortion(self.batch(indices)[0], self.model.synthesise(code))
