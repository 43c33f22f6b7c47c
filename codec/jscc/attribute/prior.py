"""What files assume about the public part: stored with the model, never computed by a network."""

import torch
from torch import Tensor, nn

CELLS_PER_UNIT = 64
REACH = 8 * CELLS_PER_UNIT


class Prior(nn.Module):
    """Each symbol's `mean`, their common `spread`, and `counts` of the deviations in fine cells."""

    def __init__(self, symbols: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(symbols))
        self.spread = nn.Buffer(torch.ones(()))
        self.counts = nn.Buffer(torch.zeros(2 * REACH + 1, dtype=torch.int64))

    def is_sound(self) -> bool:
        """Whether stored values give valid models, with no overflow in their integer tables."""
        counts = self.counts
        return bool(0 < self.spread < 8 and counts.min() >= 0 and counts.double().sum() < 2**38)

    def fit(self, public: Tensor) -> None:
        if public.numel() == 0:
            return
        self.mean.copy_(public.mean(dim=0))
        deviations = public - self.mean
        self.spread.copy_(deviations.square().mean().sqrt().clamp_min(0.01))
        cells = (deviations * CELLS_PER_UNIT).round().clamp(-REACH, REACH).long() + REACH
        self.counts.copy_(cells.flatten().bincount(minlength=len(self.counts)))
