"""Rebuilding images from the public code.

The paper's attacker is a decoder trained with the squared error and a discriminator. Since the
model is public, this one starts from the key holder's decoder, behind a network that has learned
to guess what the seal hides.
"""

import copy
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from codec.learn.audit.metrics import squared_errors
from codec.learn.training.loop import Optimiser, seeded
from codec.sharing.attacks.networks import CodeReader, discriminator, train_on_releases
from codec.sharing.attacks.releases import Released, Releases
from codec.sharing.config import Config, Recipe
from codec.sharing.networks import distortion, to_groups, to_map
from codec.sharing.sparse import thresholds_of, values_of

_ADVERSARIAL_WEIGHT = 0.02  # beside the log of the squared error
_SCALES_WEIGHT = 0.1  # beside the masks' cross-entropy
_GUESSER_RATE, _RATE = 3e-3, 1e-3
_CRITIC_RATE, _BETAS = 2e-4, (0.5, 0.999)


@dataclass(frozen=True)
class Guess:
    """The `logits` of each position's being true, and the log of each group's threshold."""

    logits: Tensor
    log_thresholds: Tensor

    def groups(self, public: Tensor, config: Config) -> Tensor:
        """The expected true code."""
        return values_of(public, config) * self.logits.sigmoid() * self.log_thresholds.exp()


class Guesser(nn.Module):
    """Guesses the mask and the scales."""

    def __init__(self, releases: Releases) -> None:
        super().__init__()
        config = self.config = releases.config
        self.reader = CodeReader(config, config.latent_channels + config.groups)
        self._prior = float(torch.tensor(releases.chance).logit(1e-4))
        self._usual = float(thresholds_of(releases.train.code.scales).log().mean())

    def forward(self, public: Tensor) -> Guess:
        logits, scales = self.reader(public).split(
            [self.config.latent_channels, self.config.groups], dim=1
        )
        pooled = functional.avg_pool2d(scales, self.config.tile_cells).movedim(1, -1)[..., None]
        return Guess(to_groups(logits, self.config) + self._prior, pooled + self._usual)


class Reconstructor(nn.Module):
    """Public levels to images, unclamped."""

    def __init__(self, releases: Releases, guesser: Guesser) -> None:
        super().__init__()
        self.config, self.guesser = releases.config, copy.deepcopy(guesser)
        self.decoder = copy.deepcopy(releases.model.network.decoder).requires_grad_()

    def forward(self, public: Tensor) -> Tensor:
        groups = self.guesser(public).groups(public, self.config)
        images: Tensor = self.decoder(to_map(groups, self.config))
        return images


def train_guesser(releases: Releases, recipe: Recipe) -> Guesser:
    device = releases.model.network.device
    with seeded(recipe.seed, "guesser"):
        guesser = Guesser(releases).to(device)
    optimiser = Optimiser([guesser], _GUESSER_RATE)

    def losses(batch: Released) -> Tensor:
        with recipe.precision(device):
            guess = guesser(batch.public)
        occupied, is_true = (batch.public != 0).float(), (batch.code.levels != 0).float()
        masks = functional.binary_cross_entropy_with_logits(
            guess.logits, is_true, occupied, reduction="none"
        )
        scales = (guess.log_thresholds - thresholds_of(batch.code.scales).log()).square()
        total: Tensor = masks.sum(dim=-1) / occupied.sum(dim=-1) + _SCALES_WEIGHT * scales[..., 0]
        return total.flatten(1).mean(dim=1)

    def learn(batch: Released) -> None:
        optimiser.minimise(losses(batch).mean())

    larger = replace(recipe, batch_size=2 * recipe.batch_size)
    train_on_releases("mask", guesser, releases, larger, learn, [optimiser], lambda b: -losses(b))
    return guesser


def train_reconstructor(releases: Releases, recipe: Recipe, guesser: Guesser) -> Reconstructor:
    device = releases.model.network.device
    with seeded(recipe.seed, "reconstructor"):
        attacker, critic = Reconstructor(releases, guesser), discriminator(releases.config)
    critic.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimisers = Optimiser([attacker], _RATE), Optimiser([critic], _CRITIC_RATE, betas=_BETAS)

    def learn(batch: Released) -> None:
        images = releases.images(batch)
        with recipe.precision(device):
            decoded = attacker(batch.public)
            fake, real = critic(decoded.clamp(0, 1)).float(), critic(images).float()
        # One pass through the discriminator serves both players.
        critic_loss = functional.softplus(fake).mean() + functional.softplus(-real).mean()
        gradients = torch.autograd.grad(critic_loss, optimisers[1].parameters, retain_graph=True)
        for parameter, gradient in zip(optimisers[1].parameters, gradients, strict=True):
            parameter.grad = gradient
        fooling = _ADVERSARIAL_WEIGHT * functional.softplus(-fake).mean()
        optimisers[0].minimise((distortion(decoded, images) + 1e-8).log() + fooling)
        optimisers[1].adam.step()

    def merit(batch: Released) -> Tensor:
        return -squared_errors(releases.images(batch), attacker(batch.public).clamp(0, 1))

    train_on_releases("reconstruction", attacker, releases, recipe, learn, optimisers, merit)
    return attacker
