"""Checkpoints: safetensors files with a format version, a configuration and a hash.

Nothing is ever unpickled.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from codec.errors import ArgumentError, DecodeError
from codec.format.versions import CHECKPOINT_VERSION
from codec.util.files import StrPath, atomic_write


@dataclass(frozen=True)
class Checkpoint:
    """`digest` is the SHA-256 of the configuration and the tensors: the name of a model."""

    config: dict[str, Any]
    tensors: dict[str, Tensor]
    digest: bytes


def save_checkpoint(
    path: StrPath,
    kind: str,
    config: Mapping[str, Any],
    tensors: Mapping[str, Tensor],
    *,
    overwrite: bool = True,
) -> None:
    """Write atomically. `kind` says what the file holds, and `config` must suit JSON.

    Without `overwrite` it replaces only itself, as a model must: its files open with no other.
    """
    data = _serialised(kind, config, tensors)
    if not overwrite and is_taken(path) and not _holds(Path(path), data):
        raise refusal_to_replace(path)
    with atomic_write(path) as file:
        file.write(data)


def state_of(model: StrPath) -> Path:
    """Where the training of `model` keeps its state, until it has ended."""
    return Path(f"{model}.state")


def is_taken(path: StrPath) -> bool:
    return Path(path).is_file() and Path(path).stat().st_size > 0


def refusal_to_replace(path: StrPath) -> ArgumentError:
    return ArgumentError(
        f"{path} exists, and files made with a model need that model:"
        " choose another name, or pass overwrite=True"
    )


def _holds(path: Path, data: bytes) -> bool:
    return path.stat().st_size == len(data) and path.read_bytes() == data


def _serialised(kind: str, config: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> bytes:
    # Copies, because safetensors refuses tensors that share memory, as tied weights do.
    stored = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    text = json.dumps(config, sort_keys=True)
    header = {
        "format": CHECKPOINT_VERSION,
        "kind": kind,
        "config": text,
        "sha256": _digest(text, stored).hex(),
    }
    # One entry, because safetensors writes several in a random order.
    return safetensors.torch.save(stored, {"codec": json.dumps(header)})


def load_checkpoint(path: StrPath, kind: str) -> Checkpoint:
    with Path(path).open("rb") as file:
        if file.read(9)[8:] != b"{":
            raise DecodeError(f"{path} is not a safetensors checkpoint (pickles are never loaded)")
        file.seek(0)
        return parse_checkpoint(file.read(), kind, path)


def parse_checkpoint(data: bytes, kind: str, name: object) -> Checkpoint:
    try:
        length = int.from_bytes(data[:8], "little")
        header = json.loads(json.loads(data[8 : 8 + length])["__metadata__"]["codec"])
        if header["format"] != CHECKPOINT_VERSION:
            raise DecodeError(f"{name} has checkpoint format {header['format']!r}: upgrade codec")
        if header["kind"] != kind:
            raise DecodeError(f"{name} holds a {header['kind']!r} checkpoint, not a {kind!r} one")
        tensors = safetensors.torch.load(data)
        config = dict(json.loads(header["config"]))
        digest = _digest(header["config"], tensors)
        if digest.hex() != header["sha256"]:
            raise DecodeError(f"{name} is damaged: its contents do not match its hash")
    except DecodeError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError, safetensors.SafetensorError):
        raise DecodeError(f"{name} is damaged, or is not one of codec's checkpoints") from None
    return Checkpoint(config, tensors, digest)


def _digest(config: str, tensors: Mapping[str, Tensor]) -> bytes:
    digest = hashlib.sha256(config.encode())
    for name, tensor in sorted(tensors.items()):
        dtype = str(tensor.dtype).removeprefix("torch.")
        digest.update(json.dumps([name, dtype, list(tensor.shape)]).encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.digest()
