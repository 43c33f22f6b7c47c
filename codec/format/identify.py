"""Names any file that the project writes, with no seed, model or key."""

import contextlib
import json
import re
from typing import NamedTuple

from codec.format.versions import (
    LETTERED,
    SALT_HEADER,
    SALT_HEADER_BYTES,
    STEPS,
    VERSION_BITS,
    Kind,
    Lettered,
    version_of,
)

_KEY = Kind("a key or a search key", "keep it secret")
KEY_TEXT = re.compile(rb"(\xef\xbb\xbf)?\s*[0-9a-fA-F]{64}\s*")
_CHECKPOINT_ADVICE = "give it as --model, or run its training again to go on from it"
_ZIP = b"PK\x03\x04"  # As a .npz file starts, which users have beside their messages.


class Identity(NamedTuple):
    kind: Kind
    version: int | None
    certain: bool  # Or it only starts like one: its check needs a seed, or fails.


def _checkpoint(data: bytes) -> Identity | None:
    """A safetensors file, whose header is JSON after its length."""
    if data[8:9] == b"{":
        with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
            text = data[8 : 8 + int.from_bytes(data[:8], "little")]
            header = json.loads(json.loads(text)["__metadata__"]["codec"])
            kind = Kind(f"a checkpoint of kind {header['kind']!r}", _CHECKPOINT_ADVICE)
            return Identity(kind, header["format"] + 0, certain=True)
    return None


def _starts_like(row: Lettered, data: bytes) -> bool:
    return (
        len(data) > 2
        and data[:1] == row.letter
        and data[1] >> VERSION_BITS in row.versions
        and data[1] & row.flags == row.flags
    )


def _lettered(data: bytes) -> Identity | None:
    header = data[:SALT_HEADER_BYTES]
    salted = _starts_like(SALT_HEADER, header) and SALT_HEADER.is_intact(header)
    data = data[SALT_HEADER_BYTES:] if salted else data
    for row in LETTERED:
        if _starts_like(row, data):
            kind = row.kind._replace(name=row.kind.name + ", sealed with a passphrase" * salted)
            return Identity(kind, data[1] >> VERSION_BITS, row.is_intact(data))
    return None


def identify(data: bytes) -> list[Identity]:
    """One that is certain, or else all that it may be. A message can start with any letter."""
    if KEY_TEXT.fullmatch(data):
        return [Identity(_KEY, None, certain=True)]
    if (found := _checkpoint(data) or _lettered(data)) and found.certain:
        return [found]
    guesses = [found] if found else []
    version = None if data.startswith(_ZIP) else version_of(data)
    if version and (version.kind != STEPS or data[0] == version.tag << VERSION_BITS):
        guesses.append(Identity(version.kind, version.tag, certain=False))
    return guesses
