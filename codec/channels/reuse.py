"""The refusal to encrypt two different rows under one key, nonce and index."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from codec.channels.streams import Pad
from codec.channels.transforms import is_mapped, is_recomputing, refuse_to_record, uncompiled
from codec.errors import UnsupportedError
from codec.keys import check_strong_key
from codec.util.used_once import Use, claim

_REFUSAL = (
    "this key, nonce and index have already encrypted something else, and the two together would"
    " show both: draw a nonce for each call with codec.keys.generate_nonce()"
)


class UnrecordedPad(Pad):
    """For symbols that are only simulated, or whose sender has made the claim itself."""


@uncompiled
def claim_rotations(pad: Pad, rows: Tensor, settings: str = "") -> AbstractContextManager[None]:
    """Inside the block, row i is encrypted by the rotation at `pad.first_index + i`."""
    return _claim("channel rotation", pad, rows, settings, 0)


@uncompiled
def claim_words(
    pad: Pad, width: int, rows: Tensor, settings: str = ""
) -> AbstractContextManager[None]:
    """Inside the block, row i is encrypted by the `width` pad words at `pad.first_index + i`."""
    return _claim("channel pad", pad, rows, settings, pad.row_blocks(width))


def _claim(
    cipher: str, pad: Pad, rows: Tensor, settings: str, row_blocks: int
) -> AbstractContextManager[None]:
    # A repeated forward pass sends nothing, and may round otherwise than the first.
    if isinstance(pad, UnrecordedPad) or is_recomputing():
        return nullcontext()
    refuse_to_record()
    if is_mapped(rows):
        raise UnsupportedError(
            "under vmap every item would get the same pad or rotation: pass the items as one batch"
        )
    secret = cipher, check_strong_key(pad.key), pad.nonce
    settings += f" {rows.dtype} {tuple(rows.shape[1:])}"
    uses = [Use(secret, _as_bytes(rows), int(pad.first_index), settings)]
    if row_blocks and len(rows):
        # Rows of another length would overlap these in the keystream, at other indices.
        uses.append(Use((*secret, "row blocks"), [row_blocks.to_bytes(8)]))
    return claim(uses, _REFUSAL)


def _as_bytes(rows: Tensor) -> NDArray[Any]:
    # torch calls an axis of size 1 contiguous whatever its stride, but `view` does not: add one.
    data = rows.detach().cpu().resolve_neg().contiguous().unsqueeze(-1).view(torch.uint8).flatten(1)
    return np.from_dlpack(torch.func.debug_unwrap(data))  # `numpy()` fails inside `torch.func`
