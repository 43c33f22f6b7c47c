"""The attackers' networks, and the loop that trains them."""

import copy
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from tqdm import tqdm

from codec.learn.audit.attackers import STRONG, Attacker
from codec.learn.training.loop import Optimiser, Stage, fit
from codec.sharing.attacks.releases import Released, Releases
from codec.sharing.config import Config, Recipe
from codec.sharing.networks import Residual, to_map
from codec.sharing.sparse import values_of

_MIN_STEPS_PER_EPOCH = 32
_BLOCKS = 2


class _Dense(nn.Linear):
    """A convolution over a map of one cell, and faster than one."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(1))[:, :, None, None]


class CodeReader(nn.Module):
    """A small residual network from public levels to a map of `outputs` channels."""

    def __init__(self, config: Config, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.config, width = config, 256 if config.size else 64

        def layer(inputs: int, outputs: int, side: int = 1) -> nn.Module:
            if config.size:
                return _Dense(inputs, outputs)
            return nn.Conv2d(inputs, outputs, side, padding="same")

        self.layers = nn.Sequential(
            nn.Dropout(dropout),
            layer(2 * config.latent_channels, width),
            *(
                Residual(
                    layer(width, width, 3), nn.SiLU(), nn.Dropout(dropout), layer(width, width)
                )
                for _ in range(_BLOCKS)
            ),
            layer(width, outputs),
        )

    def forward(self, public: Tensor) -> Tensor:
        values = to_map(values_of(public, self.config), self.config)
        output: Tensor = self.layers(torch.cat([values.asinh(), values.sign().abs()], dim=1))
        return output.float()


def classifier(recipe: Recipe) -> Attacker:
    """The strong attacker's network, trained for as long as the others here."""
    return Attacker(STRONG.hidden, recipe.epochs, STRONG.rate)


def discriminator(config: Config) -> nn.Module:
    """Logits, one for each region of an image, of its being real."""
    return nn.Sequential(
        nn.Conv2d(config.channels, 32, 4, stride=4, padding=2),
        nn.LeakyReLU(0.2),
        nn.Conv2d(32, 32, 3, stride=2, padding=1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(32, 1, 3, padding=1),
    )


def train_on_releases(
    title: str,
    network: nn.Module,
    releases: Releases,
    recipe: Recipe,
    learn: Callable[[Released], None],
    optimisers: Sequence[Optimiser],
    merit: Callable[[Released], Tensor],
) -> None:
    """`learn` from batches with new decoys, and keep the epoch of most `merit` on validation."""
    count = len(releases.train)
    network.eval()
    best, most = copy.deepcopy(network.state_dict()), float(releases.validation.map(merit).mean())

    def step(indices: Tensor) -> dict[str, Tensor]:
        learn(releases.draw(indices % count))
        return {}

    def validate() -> dict[str, float]:
        nonlocal best, most
        if (score := float(releases.validation.map(merit).mean())) > most:
            best, most = copy.deepcopy(network.state_dict()), score
        bar.update()
        return {}

    # A small data set is repeated, or its few steps would leave the attacker untrained.
    examples = max(count, _MIN_STEPS_PER_EPOCH * recipe.batch_size)
    with tqdm(desc=title, total=recipe.epochs, leave=False, disable=None) as bar:
        stage = Stage(title, recipe.epochs, step, optimisers, validate)
        fit(network, [stage], examples, batch_size=recipe.batch_size, seed=recipe.seed)
    network.load_state_dict(best)
