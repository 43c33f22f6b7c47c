"""Fresh classifiers that try to read a label from whatever an eavesdropper observes."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from codec.learn.audit.leakage import auc
from codec.learn.audit.metrics import Accuracy
from codec.learn.training.layers import mlp
from codec.learn.training.loop import Optimiser, Stage, fit, seeded

Observe = Callable[[Tensor], Tensor]
_MIN_STEPS_PER_EPOCH = 32
_MOST_STANDARDISED = 2000  # examples that give the features' means and spreads
_LEAST_SPREAD = 0.2  # of the mean one, or a feature that is constant in them could explode later
_UNEVEN_RATIO = 1.25  # of the largest class to the smallest


@dataclass(frozen=True)
class Attacker:
    """An MLP with these `hidden` widths, and how it is trained."""

    hidden: tuple[int, ...]
    epochs: int
    rate: float = 1e-3
    batch_size: int = 128
    decay: bool = True


SMALL = Attacker((16,), epochs=5, decay=False)  # the one in the DIB-PPJSCC paper
STRONG = Attacker((256, 256), epochs=40, rate=2e-3, batch_size=256)


class _Standardise(nn.Module):
    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.mean = nn.Buffer(sample.mean(dim=0))
        spread = sample.std(dim=0, correction=0)
        self.scale = nn.Buffer(1 / spread.clamp_min(_LEAST_SPREAD * spread.mean() + 1e-6))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale


class Readers(NamedTuple):
    """Functions from features to logits: one to be right most often, one to see every class."""

    accurate: Observe
    balanced: Observe


class _Best:
    """Keeps a copy of the network with the highest merit, or of the last among equals."""

    merit = -1.0

    def offer(self, merit: float, network: nn.Module, shift: Tensor) -> None:
        if merit >= self.merit:
            self.merit, self.shift = merit, shift
            self.network = copy.deepcopy(network).requires_grad_(False)

    def logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.network(features) + self.shift
        return logits


def train_attacker(
    attacker: Attacker,
    observe: Observe,
    labels: Tensor,
    validation: tuple[Tensor, Tensor],
    classes: int,
    *,
    seed: int = 0,
    title: str | None = None,
) -> Observe:
    """Train a classifier, and return the function from features to its guesses.

    `observe(indices)` gives the features [B, D] of those training examples, and may draw new noise
    at each call. The epoch that does best on `validation`, features and labels, is kept. With
    a `title`, a terminal shows the progress.
    """
    readers = train_readers(
        attacker, observe, labels, validation, classes, seed=seed, title=title, balance=False
    )
    return lambda features: readers.accurate(features).argmax(dim=1)


def train_readers(
    attacker: Attacker,
    observe: Observe,
    labels: Tensor,
    validation: tuple[Tensor, Tensor],
    classes: int,
    *,
    seed: int = 0,
    title: str | None = None,
    balance: bool = True,
) -> Readers:
    """`train_attacker`, giving logits. Uneven classes get a second network that weighs them alike.

    The balanced reader is whichever network and epoch has the best AUC on `validation`.
    """
    with seeded(seed, "attacker"), torch.no_grad():
        sample = observe(torch.randperm(len(labels))[:_MOST_STANDARDISED].to(labels.device))
        layers = mlp(sample.shape[1], *attacker.hidden, classes)
    networks = nn.ModuleList([nn.Sequential(_Standardise(sample), layers)]).to(labels.device)
    weights = balancing_weights(labels, classes)
    if balance and is_uneven(labels):
        networks.append(copy.deepcopy(networks[0]))
    optimiser = Optimiser([networks], attacker.rate, decay=attacker.decay)
    accurate, balanced = _Best(), _Best()
    no_shift = torch.zeros_like(weights)

    def step(indices: Tensor) -> dict[str, Tensor]:
        indices = indices % len(labels)
        with torch.no_grad():
            features, truth = observe(indices), labels[indices]
        loss = cross_entropy(networks[0](features), truth)
        for twin in networks[1:]:
            loss = loss + balanced_cross_entropy(twin(features), truth, weights)
        optimiser.minimise(loss)
        return {"loss": loss}

    def validate() -> dict[str, float]:
        features, truth = validation
        score = Accuracy.of(networks[0](features).argmax(dim=1), truth)
        accurate.offer(score.rate, networks[0], no_shift)
        # By Bayes' rule, the shift takes the classes' shares out of the first network's logits.
        for network, shift in zip(networks, (weights.log(), no_shift), strict=False):
            balanced.offer(auc(network(features) + shift, truth).rate, network, shift)
        bar.update()
        return {"validation accuracy": score.rate}

    # A small data set is repeated, or its few steps would leave the attacker untrained.
    examples = max(len(labels), _MIN_STEPS_PER_EPOCH * attacker.batch_size)
    stage = Stage("attacker", attacker.epochs, step, [optimiser], validate)
    with tqdm(
        desc=title, total=attacker.epochs, leave=False, disable=None if title else True
    ) as bar:
        fit(networks, [stage], examples, batch_size=attacker.batch_size, seed=seed)
    return Readers(accurate.logits, balanced.logits)


def is_uneven(labels: Tensor) -> bool:
    counts = torch.unique(labels, return_counts=True)[1]
    return bool(counts.max() > _UNEVEN_RATIO * counts.min())


def balancing_weights(labels: Tensor, classes: int) -> Tensor:
    """A weight for each class, under which all count alike. A class with no example has 1."""
    counts = labels.bincount(minlength=classes)
    return torch.where(counts > 0, len(labels) / (counts * (counts > 0).sum()), 1.0)


def balanced_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    # Torch's own weighting divides by each batch's weight, which favours the common classes.
    return (cross_entropy(logits, labels, reduction="none") * weights[labels]).mean()
