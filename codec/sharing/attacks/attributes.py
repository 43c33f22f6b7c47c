"""The paper's attribute attack, with a small residual network in place of ResNet-50."""

from dataclasses import replace

import torch
from torch import Tensor

from codec.learn.audit.attackers import balanced_cross_entropy, balancing_weights
from codec.learn.training.loop import Optimiser, seeded
from codec.sharing.attacks.networks import CodeReader, train_on_releases
from codec.sharing.attacks.releases import Released, Releases
from codec.sharing.config import Recipe

_DROPOUT, _RATE = 0.1, 2e-3


def infer_labels(releases: Releases, recipe: Recipe, *, balanced: bool = False) -> Tensor:
    """The probabilities [test images, classes] that an attacker reads from the public code.

    A `balanced` one is trained, and her best epoch chosen, with all classes weighed alike.
    """
    device = releases.model.network.device
    with seeded(recipe.seed, "attribute attacker"):
        network = CodeReader(releases.config, len(releases.classes), _DROPOUT).to(device)
    optimiser = Optimiser([network], _RATE)
    weights = torch.ones(len(releases.classes), device=device)
    if balanced:
        weights = balancing_weights(releases.train.part.labels, len(releases.classes))

    def logits(batch: Released) -> Tensor:
        with recipe.precision(device):
            cells: Tensor = network(batch.public)
        return cells.mean(dim=(2, 3))

    def learn(batch: Released) -> None:
        optimiser.minimise(balanced_cross_entropy(logits(batch), batch.part.labels, weights))

    def merit(batch: Released) -> Tensor:
        return (logits(batch).argmax(dim=1) == batch.part.labels) * weights[batch.part.labels]

    longer = replace(recipe, epochs=2 * recipe.epochs, batch_size=2 * recipe.batch_size)
    train_on_releases("label", network, releases, longer, learn, [optimiser], merit)
    return releases.test.map(logits).softmax(dim=1)
