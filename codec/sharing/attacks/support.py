"""Telling true entries from decoys by simple rules, and by comparing two releases.

Every rule gives each public entry a score, and the best S of a group are taken as true.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from codec.sharing.estimates import Estimate
from codec.sharing.sparse import LEVELS

_SPREADS = 8
_MAX_THRESHOLD = 16


@dataclass(frozen=True)
class Entries:
    """The public entries of N images, each field [N, groups of an image, entries of a group]."""

    positions: Tensor
    levels: Tensor
    is_true: Tensor

    @classmethod
    def of(cls, true: Tensor, public: Tensor) -> "Entries":
        """From levels [N, ..., groups, length]. Positions count across the groups of a tile."""
        occupied, (groups, length) = public != 0, public.shape[-2:]
        places = torch.arange(groups * length, device=public.device).view(groups, length)
        shape = len(public), public[0].numel() // length, -1
        fields = places.expand_as(public), public, true != 0
        positions, levels, is_true = (field[occupied].view(shape) for field in fields)
        return cls(positions, levels.long(), is_true)

    def found(self, scores: Tensor) -> Estimate:
        """The percentage of true entries among the best scored. Ties fall at random."""
        order = torch.rand(scores.shape, device=scores.device).argsort()
        best = scores.gather(-1, order).float().topk(int(self.is_true[0, 0].sum())).indices
        hits = self.is_true.gather(-1, order).gather(-1, best)
        return Estimate.of_percent(hits.flatten(1).float().mean(dim=1))


def simple_attacks(known: Entries, test: Entries) -> dict[str, Estimate]:
    """`known` are releases whose truth the attacker knows, having made them."""
    magnitudes = test.levels.abs()
    size = int(max(known.positions.max(), test.positions.max())) + 1
    used = known.positions[known.is_true].bincount(minlength=size)
    shown = known.positions.flatten().bincount(minlength=size)
    chance = known.is_true.float().mean()
    scores = {
        "largest magnitude": magnitudes,
        "smallest magnitude": -magnitudes,
        "threshold fitting": _by_threshold(known, magnitudes),
        "most used positions": used[test.positions],
        "positions most often true": ((used + chance) / (shown + 1))[test.positions],
    }
    return {name: test.found(score) for name, score in scores.items()}


def _by_threshold(known: Entries, magnitudes: Tensor) -> Tensor:
    """Each entry's chance of being true, with the group's threshold and spread as unknowns.

    For each lowest true level and each octile of the true levels' mean, true levels and
    decoys are counted on `known`. A group's own levels then weigh those classes.
    """
    levels, is_true = known.levels.abs().flatten(0, 1) - 1, known.is_true.flatten(0, 1)
    lowest = levels.masked_fill(~is_true, LEVELS).amin(dim=1).clamp_max(_MAX_THRESHOLD - 1)
    totals = (levels * is_true).sum(dim=1)
    edges = totals.sort().values[[len(totals) * k // _SPREADS for k in range(1, _SPREADS)]]
    classes = lowest * _SPREADS + torch.bucketize(totals, edges)
    count = _MAX_THRESHOLD * _SPREADS
    cells = (classes[:, None] * LEVELS + levels) * 2 + is_true
    joint = cells.flatten().bincount(minlength=count * LEVELS * 2).view(count, LEVELS, 2) + 0.01
    either = joint.sum(dim=2)

    seen = magnitudes.flatten(0, 1) - 1
    tallies = either.new_zeros(len(seen), LEVELS).scatter_add_(1, seen, either.new_ones(seen.shape))
    likelihoods = tallies @ (either / either.sum(dim=1, keepdim=True)).log().T
    weights = (likelihoods + classes.bincount(minlength=count).log()).softmax(dim=1)
    return (weights @ (joint[..., 1] / either)).gather(1, seen).view_as(magnitudes)


def intersection(true: Tensor, first: Tensor, second: Tensor) -> Estimate:
    """Entries of `first` that `second` repeats are taken as true, the closest values first."""
    entries = Entries.of(true, first)
    others = second[first != 0].view_as(entries.levels).long()
    repeated = others.sign() == entries.levels.sign()
    return entries.found(torch.where(repeated, -(others - entries.levels).abs(), -2 * LEVELS))
