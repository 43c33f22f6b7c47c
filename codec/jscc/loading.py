"""From a name to a model of either kind."""

from typing import Any, Literal, overload

import torch
from torch import nn

from codec.errors import ArgumentError
from codec.jscc.attribute.model import Model
from codec.jscc.attribute.own import OwnNetworks
from codec.jscc.models import KIND, SHIPPED
from codec.jscc.photo.model import SCHEME, PhotoModel
from codec.learn.training.checkpoints import load_checkpoint
from codec.learn.training.loading import find_model
from codec.util.files import StrPath


@overload
def load(name: Literal["photo"], *, device: torch.device | str = "cpu") -> PhotoModel: ...
@overload
def load(
    name: StrPath,
    *,
    device: torch.device | str = "cpu",
    encoder: nn.Module | None = None,
    decoder: nn.Module | None = None,
) -> Any: ...
def load(
    name: StrPath,
    *,
    device: torch.device | str = "cpu",
    encoder: nn.Module | None = None,
    decoder: nn.Module | None = None,
) -> Model | PhotoModel:
    """Load a shipped model by its name, "photo" or "colored-mnist", or a checkpoint by its path.

    A model that was trained with your own `encoder` and `decoder` needs such modules again. Copies
    of them get its weights: a checkpoint holds no code.
    """
    path = find_model(name, SHIPPED)
    checkpoint, own = load_checkpoint(path, KIND), OwnNetworks.copied(encoder, decoder)
    if own is not None and checkpoint.config.get("network") != "own":
        raise ArgumentError(f"{name} has built-in networks: give no encoder or decoder")
    if checkpoint.config.get("scheme") == SCHEME:
        return PhotoModel.from_checkpoint(checkpoint, path).to(device)
    return Model.from_checkpoint(checkpoint, path, own).to(device)
