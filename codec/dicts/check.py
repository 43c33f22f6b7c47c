"""The check of a dict's message. Each leaf of p has a digest of its key, family and shape."""

from binascii import crc_hqx

from codec.dicts.leaves import Laws
from codec.errors import DecodeError
from codec.format.container import CHECK_BYTES, Check
from codec.format.digests import Difference, Digests
from codec.util.structures import label

# Each trial passes by chance once in 65,536 times, so among more keys a find would mean little.
_MOST_KEYS_TRIED = 2048


def _digests(p: Laws) -> Digests:
    return Digests([crc_hqx(own, 0xFFFF) for own in p.descriptions.values()], CHECK_BYTES, crc_hqx)


def _start(payload: bytes, seed: int, context: bytes) -> int:
    return int.from_bytes(Check(seed, context).close(payload))


def check_of(payload: bytes, p: Laws, seed: int, context: bytes) -> bytes:
    return _digests(p).check(_start(payload, seed, context))


def _described(difference: Difference, p: Laws) -> str:
    (kind, at), names = difference, [label("p", path) for path in p.leaves]
    if kind == "extra":
        return f"the sender had no {names[at]}"
    if kind == "changed":
        law = list(p.leaves.values())[at]
        return f"{names[at]}, a {law.name} of shape {law.shape}, had another key, family or shape"
    place = f"after {names[at - 1]}" if at else f"before {names[0]}" if names else "first"
    return f"p lacks a key that the sender had, which sorts {place}"


def require_check(payload: bytes, check: bytes, p: Laws, seed: int, context: bytes) -> None:
    digests, start = _digests(p), _start(payload, seed, context)
    if digests.check(start) == check:
        return
    if not digests.change(check):
        raise DecodeError(
            "the checksum fails, though p's keys and shapes fit: the message is damaged, or was "
            "made with another seed or context"
        )
    if len(p.leaves) <= _MOST_KEYS_TRIED and (found := digests.difference(start, check)):
        raise DecodeError(f"the checksum fails, as it would if {_described(found, p)}")
    raise DecodeError(
        "the checksum fails: p differs from the sender's in several keys, families or shapes, or "
        "the message is damaged or was made with checksum=False"
    )
