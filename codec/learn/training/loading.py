"""From a model's name to its network, trusting nothing in the checkpoint."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import nn

from codec.errors import ArgumentError, DecodeError
from codec.learn.training.checkpoints import Checkpoint
from codec.util.files import StrPath


def find_model(name: StrPath, shipped_folder: Path) -> Path:
    """A string may name a shipped model. Anything else is a path."""
    shipped = {path.stem: path for path in sorted(shipped_folder.glob("*.safetensors"))}
    path = shipped.get(name, Path(name)) if isinstance(name, str) else Path(name)
    if not path.is_file():
        raise ArgumentError(f"{name} is neither a file nor a shipped model ({', '.join(shipped)})")
    return path


@contextmanager
def reading_settings(name: StrPath) -> Iterator[None]:
    """Settings that are refused inside the block are the file's fault, not the caller's."""
    try:
        yield
    except (ArgumentError, KeyError, TypeError) as error:
        raise DecodeError(f"{name} has bad settings, or needs a later codec: {error}") from None


def fill(network: nn.Module, checkpoint: Checkpoint, name: StrPath, *, cast: bool = False) -> None:
    """Give a checkpoint's tensors to a network that was built on the device "meta".

    Such a network takes no memory, so settings cannot ask for more than their file holds.
    With `cast`, a tensor may be stored in another dtype.
    """
    wanted, found = network.state_dict(), checkpoint.tensors
    misfits = (wanted.keys() ^ found.keys()) or {
        key
        for key, tensor in wanted.items()
        if found[key].shape != tensor.shape or not (cast or found[key].dtype == tensor.dtype)
    }
    if misfits:
        raise DecodeError(f"{name} has weights that do not fit its settings: {min(misfits)!r}")
    tensors = {key: tensor.to(wanted[key].dtype) for key, tensor in found.items()}
    require_sound(all(tensor.isfinite().all() for tensor in tensors.values()), name)
    network.load_state_dict(tensors, assign=True)


def require_sound(sound: bool, name: StrPath) -> None:
    if not sound:
        raise DecodeError(f"{name} holds values that no training gives")


def fingerprint(network: nn.Module) -> int:
    """A checksum of the tensors that decide what a file holds: all but the decoder's."""
    checksum = 0
    for name, tensor in network.state_dict().items():
        if "decoder" not in name.split("."):
            checksum = zlib.crc32(tensor.reshape(-1).view(torch.uint8).cpu().numpy().data, checksum)
    return checksum


def require_unchanged(network: nn.Module, loaded: int) -> None:
    """Before a file is written: it names a checkpoint, and will be decoded with that one."""
    if fingerprint(network) != loaded:
        raise ArgumentError(
            "the weights have changed since they were loaded, so a file would name the wrong"
            " checkpoint: save them as a new one, and load that"
        )
