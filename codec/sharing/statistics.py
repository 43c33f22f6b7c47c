"""What a model knows of its own codes, as integer counts: for decoys and for files."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from codec.sharing.config import Config
from codec.sharing.sparse import LEVELS, Code

CONTEXTS = 64
BANDS = 10
_MAX_COUNT = 2**35
_CONTEXT_EDGES = [1 + step**2 / 64 + step**3 / 4096 for step in range(1, CONTEXTS)]


class Statistics(nn.Module):
    """Counts over the training images.

    Of `seen` codes, each group's `scale` in sum. For each position: how many `used` it, how many
    of those were `positive`, and their `magnitude` in sum. The magnitudes of true entries are
    also counted `by_context`, for decoys, and `by_band`, for files.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.seen = nn.Buffer(torch.zeros(1, dtype=torch.int64))
        self.scale = nn.Buffer(torch.zeros(config.groups, dtype=torch.int64))
        self.used = nn.Buffer(torch.zeros(config.groups, config.length, dtype=torch.int64))
        self.positive = nn.Buffer(torch.zeros(config.groups, config.length, dtype=torch.int64))
        self.magnitude = nn.Buffer(torch.zeros(config.groups, config.length, dtype=torch.int64))
        self.by_context = nn.Buffer(torch.zeros(CONTEXTS, LEVELS, dtype=torch.int64))
        self.by_band = nn.Buffer(torch.zeros(BANDS, LEVELS, dtype=torch.int64))

    def fit(self, codes: Sequence[Code]) -> None:
        """Count batches of true codes."""
        batches = [code.levels.flatten(0, -3) for code in codes]
        for counts in self.buffers():
            counts.zero_()
        for code in codes:
            self.scale.add_(code.scales.flatten(0, -2).sum(dim=0))
        for levels in batches:
            self.seen.add_(len(levels))
            self.used.add_((levels != 0).sum(dim=0))
            self.positive.add_((levels > 0).sum(dim=0))
            self.magnitude.add_(levels.abs().sum(dim=0))
        for levels in batches:
            sparsity = int(levels[0, 0].count_nonzero())
            support = levels.abs().topk(sparsity).indices
            columns = levels.gather(-1, support).abs() - 1
            for table, rows in (
                (self.by_context, self.contexts(levels, support)),
                (self.by_band, self.bands().expand_as(levels).gather(-1, support)),
            ):
                cells = (rows * LEVELS + columns).flatten()
                table.add_(cells.bincount(minlength=table.numel()).view_as(table))

    def bands(self) -> Tensor:
        """Positions in classes by how often they are used: the bits of that share, in 1/256."""
        powers = 2 ** torch.arange(BANDS - 1, device=self.used.device)
        return torch.bucketize(256 * self.used // self.seen, powers, right=True)

    def is_consistent(self) -> bool:
        """Whether the counts could have come from `fit`, and are too small to overflow."""
        return all(
            bool(((low <= counts) & (counts <= high)).all())
            for low, counts, high in (
                (1, self.seen, _MAX_COUNT),
                (0, self.scale, 255 * self.seen),
                (0, self.used, self.seen),
                (0, self.positive, self.used),
                (self.used, self.magnitude, LEVELS * self.used),
                (0, self.by_context, _MAX_COUNT),
                (0, self.by_band, _MAX_COUNT),
            )
        )

    def contexts(self, levels: Tensor, positions: Tensor) -> Tensor:
        """How large an entry at each of `positions` should be, in classes, given the true code.

        That is the usual excess over level 1 there, times how much this group exceeds the usual.
        """
        # Integer sums and single divisions give the same classes on every machine.
        usual = (256 * (self.magnitude - self.used + 1) // (self.used + 1) + 1).int()
        is_true = levels != 0
        excess = (levels.abs().sum(-1, keepdim=True) - is_true.sum(-1, keepdim=True)).double()
        spread = excess / (usual * is_true).sum(-1, keepdim=True)
        expected = 1 + usual.expand_as(levels).gather(-1, positions) * spread
        return torch.bucketize(expected, expected.new_tensor(_CONTEXT_EDGES))
