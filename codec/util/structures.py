"""Nested mappings, such as state dicts, as lists of leaves that both ends order alike.

{"b": x, "a": {"w": y}} has the leaves ("a", "w"): y and ("b",): x. Whatever is not a mapping is a
leaf, so a lone array is the one leaf, with the path ().
"""

import numbers
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from codec.errors import ArgumentError, prefixing

Key = str | int
Path = tuple[Key, ...]

MAX_DEPTH = 32
_MOST_KEYS_LISTED = 3


def label(name: str, path: Path) -> str:
    """What errors call a leaf: q['encoder']['bias']."""
    return name + "".join(f"[{key!r}]" for key in path)


def naming_key(path: Path) -> AbstractContextManager[None]:
    """Add a leaf's key, if it has one, to the errors raised inside."""
    return prefixing(label("key ", path) if path else None)


def _checked_key(key: object, owner: str) -> Key:
    if isinstance(key, str):
        return str.__str__(key)  # The text itself, also of an enum's member.
    if isinstance(key, numbers.Integral) and -(2**63) <= int(key) < 2**63:
        return int(key)
    raise ArgumentError(
        f"{owner} has a key of type {type(key).__name__}, but keys must be strings or 64-bit "
        "integers"
    )


def _leaves(tree: Any, name: str, path: Path) -> Iterator[tuple[Path, Any]]:
    if not isinstance(tree, Mapping):
        yield path, tree
        return
    if len(path) == MAX_DEPTH:
        raise ArgumentError(f"{name} is nested more than {MAX_DEPTH} deep, or contains itself")
    owner = label(name, path)
    entries = {_checked_key(key, owner): value for key, value in tree.items()}
    for key in sorted(entries, key=lambda key: (isinstance(key, str), key)):
        yield from _leaves(entries[key], name, (*path, key))


def flatten(tree: Any, name: str) -> dict[Path, Any]:
    """The leaves by path. At each level integers come first, rising, then strings by code point."""
    return dict(_leaves(tree, name, ()))


def rebuild(like: Any, leaves: Mapping[Path, Any], path: Path = ()) -> Any:
    """Plain dicts with the keys of `like`, in its own order, and these leaves."""
    if not isinstance(like, Mapping):
        return leaves[path]
    return {key: rebuild(value, leaves, (*path, key)) for key, value in like.items()}


def describe_path(path: Path) -> bytes:
    described = bytearray([len(path)])
    for key in path:
        if isinstance(key, str):
            text = key.encode("utf-8", "surrogatepass")
            described += struct.pack(">BQ", 1, len(text)) + text
        else:
            described += struct.pack(">Bq", 0, key)
    return bytes(described)


def describe(shapes: Mapping[Path, Sequence[int]]) -> bytes:
    """Keys and shapes, in the order given, for a check to cover. No two structures share them."""
    return b"".join(
        describe_path(path) + struct.pack(f">B{len(shape)}Q", len(shape), *shape)
        for path, shape in shapes.items()
    )


def _listed(name: str, paths: Sequence[Path]) -> str:
    shown = ", ".join(label(name, path) for path in paths[:_MOST_KEYS_LISTED])
    hidden = len(paths) - _MOST_KEYS_LISTED
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def require_same_keys(
    given: Collection[Path], name: str, wanted: Collection[Path], wanted_name: str
) -> None:
    """Both are what `flatten` returned, or other dicts or sets of paths."""
    if (() in given) != (() in wanted):
        single, nested = (name, wanted_name) if () in given else (wanted_name, name)
        raise ArgumentError(f"{nested} is a dict, so {single} must be one too, with the same keys")
    faults = []
    if missing := [path for path in wanted if path not in given]:
        faults.append(f"missing: {_listed(name, missing)}")
    if extra := [path for path in given if path not in wanted]:
        faults.append(f"extra: {_listed(name, extra)}")
    if faults:
        raise ArgumentError(f"{name} must have the keys of {wanted_name} ({'; '.join(faults)})")
