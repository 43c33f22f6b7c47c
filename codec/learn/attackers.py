"""Fresh classifiers that try to read a label from whatever an eavesdropper observes."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from tqdm import tqdm

from codec.learn.layers import mlp
from codec.learn.metrics import Accuracy
from codec.learn.training import Optimiser, Stage, fit, seeded

Observe = Callable[[Tensor], Tensor]
_MIN_STEPS_PER_EPOCH = 32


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
    mean: Tensor
    scale: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", sample.mean(dim=0))
        # The floor keeps a feature that is constant in the sample from exploding later.
        spread = sample.std(dim=0, correction=0)
        self.register_buffer("scale", 1 / spread.clamp_min(0.2 * spread.mean() + 1e-6))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale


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
    with seeded(seed, "attacker"), torch.no_grad():
        sample = observe(torch.randperm(len(labels))[:2000].to(labels.device))
        layers = mlp(sample.shape[1], *attacker.hidden, classes)
    network = nn.Sequential(_Standardise(sample), layers).to(labels.device)
    optimiser = Optimiser([network], attacker.rate, decay=attacker.decay)
    best, most_correct = network, -1

    def step(indices: Tensor) -> dict[str, Tensor]:
        indices = indices % len(labels)
        with torch.no_grad():
            features = observe(indices)
        loss = nn.functional.cross_entropy(network(features), labels[indices])
        optimiser.minimise(loss)
        return {"loss": loss}

    def validate() -> dict[str, float]:
        nonlocal best, most_correct
        score = Accuracy.of(network(validation[0]).argmax(dim=1), validation[1])
        if score.correct >= most_correct:
            best, most_correct = copy.deepcopy(network).requires_grad_(False), score.correct
        bar.update()
        return {"validation accuracy": score.rate}

    # A small data set is repeated, or its few steps would leave the attacker untrained.
    examples = max(len(labels), _MIN_STEPS_PER_EPOCH * attacker.batch_size)
    stage = Stage("attacker", attacker.epochs, step, [optimiser], validate)
    with tqdm(
        desc=title, total=attacker.epochs, leave=False, disable=None if title else True
    ) as bar:
        fit(network, [stage], examples, batch_size=attacker.batch_size, seed=seed)
    return lambda features: best(features).argmax(dim=1)
