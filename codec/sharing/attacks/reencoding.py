"""An attack that the paper lacks: encode the attacker's image again and see which entries agree.

True entries are those that one image explains together. Each round fits a tiny network that
weighs this agreement against the earlier guesses, and decodes the new guess.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from codec.learn.audit.metrics import squared_errors
from codec.learn.training.layers import mlp
from codec.learn.training.loop import Optimiser, seeded
from codec.sharing.attacks.reconstruction import Guess, Guesser, Reconstructor
from codec.sharing.attacks.releases import Released, Releases
from codec.sharing.networks import to_groups, to_map
from codec.sharing.sparse import values_of

ROUNDS = 10
_STEPS, _BATCH, _RATE = 300, 1024, 2e-2
_MOST_IMAGES = 2000  # to fit on, and to validate on


@dataclass(frozen=True)
class Refined:
    """For the test images: `logits` of the positions, and the `images` that follow from them."""

    logits: Tensor
    images: Tensor


class _Batch:
    """The attack so far on some releases."""

    def __init__(
        self, releases: Releases, released: Released, guesser: Guesser, attacker: Reconstructor
    ) -> None:
        self._releases, self._released = releases, released
        self._occupied = released.public != 0
        self._values = values_of(released.public[self._occupied], releases.config)
        self.is_true = (released.code.levels != 0)[self._occupied].float()
        self.guess: Guess = guesser(released.public)
        self.images: Tensor = attacker(released.public).clamp(0, 1)
        self.clues = torch.stack([self._values.abs().log(), self.guess.logits[self._occupied]], 1)

    def look(self) -> None:
        """Add to each public entry's clues how the present image would have coded it."""
        latent = self._releases.model.network.encoder(self.images)
        again = to_groups(latent, self._releases.config) / self.guess.log_thresholds.exp()
        agreement = (again[self._occupied] / self._values).asinh()
        belief = self.guess.logits[self._occupied].sigmoid()
        self.clues = torch.cat([self.clues, agreement[:, None], belief[:, None]], dim=1)

    def judge(self, judge: nn.Module) -> None:
        self.guess.logits[self._occupied] = judge(self.clues)[:, 0]

    def decode(self, decoder: nn.Module) -> None:
        config = self._releases.config
        self.images = decoder(to_map(self.guess.groups(self._released.public, config), config))
        self.images.clamp_(0, 1)

    def error(self) -> float:
        return float(squared_errors(self._releases.images(self._released), self.images).sum())


@torch.no_grad()
def reencode(releases: Releases, guesser: Guesser, attacker: Reconstructor) -> Refined:
    """The round that does best on the validation images."""

    def error_with(decoder: nn.Module) -> float:
        for batch in validation:
            batch.decode(decoder)
        return sum(batch.error() for batch in validation)

    def result() -> Refined:
        logits = torch.cat([batch.guess.logits for batch in test])
        return Refined(logits, torch.cat([batch.images for batch in test]))

    with seeded(releases.seed, "re-encoding"):
        parts = releases.sample()[:_MOST_IMAGES], releases.validation[:_MOST_IMAGES], releases.test
        known, validation, test = (
            [_Batch(releases, batch, guesser, attacker) for batch in part.batches()]
            for part in parts
        )
        best, least = result(), sum(batch.error() for batch in validation)
        for _ in range(ROUNDS if releases.decoys else 0):
            for batch in known + validation + test:
                batch.look()
            judge = _fit_judge(known)
            for batch in known + validation + test:
                batch.judge(judge)
            # As the guess sharpens, the key holder's own decoder becomes the better one.
            decoder = min(attacker.decoder, releases.model.network.decoder, key=error_with)
            for batch in known + test:
                batch.decode(decoder)
            if (error := error_with(decoder)) < least:
                best, least = result(), error
    return best


def _fit_judge(known: list[_Batch]) -> nn.Module:
    clues, is_true = torch.cat([b.clues for b in known]), torch.cat([b.is_true for b in known])
    judge = mlp(clues.shape[1], 32, 32, 1).to(clues.device)
    optimiser = Optimiser([judge], _RATE)
    with torch.set_grad_enabled(True):
        for step, chosen in enumerate(torch.randint(len(clues), (_STEPS, _BATCH))):
            optimiser.schedule((step + 0.5) / _STEPS)
            logits = judge(clues[chosen])[:, 0]
            optimiser.minimise(functional.binary_cross_entropy_with_logits(logits, is_true[chosen]))
    return judge
