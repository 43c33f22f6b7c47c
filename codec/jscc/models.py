"""What the two kinds of model share: a checkpoint, by which their files name them."""

from pathlib import Path
from typing import Self

from torch import nn

from codec.errors import ArgumentError
from codec.learn.training.checkpoints import Checkpoint
from codec.learn.training.loading import fingerprint, require_unchanged

KIND = "jscc model"
SHIPPED = Path(__file__).parent / "weights"


class NamedModel(nn.Module):
    digest: bytes | None = None
    _fingerprint = 0

    def _named_by(self, checkpoint: Checkpoint) -> Self:
        """The model, frozen, once it holds the checkpoint's weights."""
        self.digest, self._fingerprint = checkpoint.digest, fingerprint(self)
        return self.eval().requires_grad_(False)

    def _name(self) -> bytes:
        if self.digest is None:
            raise ArgumentError("a file names its model's checkpoint: save the model and load it")
        return self.digest

    def _name_for_new_file(self) -> bytes:
        digest = self._name()
        require_unchanged(self, self._fingerprint)
        return digest
