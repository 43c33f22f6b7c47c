"""Stored updates must decode to these values for ever: add to the file, and never edit it."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from codec.federated import decode_update
from codec.federated.changes import unpack
from codec.util.structures import flatten
from tests.federated import plain

FILES = [Path(__file__).parent / "stored" / f"updates-{version}.jsonl" for version in (12, 11)]
CASES = [json.loads(line) for file in FILES for line in file.read_text("utf-8").splitlines()]
DTYPES = {"real": "float64", "complex": "complex128"}


def like_of(leaves):
    like = {}
    for keys, shape, kind in leaves:
        owner, keys = like, ["all", *keys]
        for key in keys[:-1]:
            owner = owner.setdefault(key, {})
        owner[keys[-1]] = np.zeros(shape, DTYPES.get(kind, kind))
    return like["all"]


def bytes_of(values):
    """All NaNs are alike."""
    if values.dtype.kind in "fc":
        values = values.ravel().view(np.float64)
        values = np.where(np.isnan(values), np.nan, values)
    return values.tobytes()


def decoded_bytes(data, case):
    decoded = decode_update(data, like_of(case["leaves"]), case["seed"])
    return [bytes_of(leaf) for leaf in flatten(decoded, "decoded").values()]


def plain_bytes(data, case):
    values = plain.decode(data, case["leaves"], case["seed"])
    return [own if isinstance(own, bytes) else bytes_of(np.array(own)) for own in values]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['data'][0]} {case['name']}")
@pytest.mark.parametrize("decode", [decoded_bytes, plain_bytes])
def test_a_stored_update_keeps_its_values(decode, case):
    values = b"".join(decode(bytes.fromhex(case["data"]), case))
    assert hashlib.sha256(values).hexdigest()[:16] == case["digest"]


def test_a_stored_reply_of_flower_keeps_its_arrays():
    data = bytes.fromhex(
        "78da8bce2bcdc9d1898e36d651b2493351d229292a4d8dd581081a80c42c9474d212738a8182d146407e2612df"
        "10aa07c28f8d05007fef171db77de0000403f0400000000000000969190aecfd3c208210f489df57c7009a58ca"
        "a1c5291a4c"
    )
    weights = np.arange(12, dtype=np.float32).reshape(3, 4) / 8
    model = {"w": weights, "b": np.ones(2), "steps": np.array(3), "fixed": np.float32([0.5])}
    order, arrays, _ = unpack(data, model, 2**62 + 5, others=1)
    assert order == ["w", None, "b", "steps", "fixed"]
    assert all(arrays[key].dtype == own.dtype for key, own in model.items())
    assert arrays["w"][:, 1].tolist() == [
        0.14772246778011322,
        0.6087218523025513,
        1.0228694677352905,
    ]
    assert arrays["b"].tolist() == [0.0020188808808468688, -0.0015409881194359454]
    assert (arrays["steps"], arrays["fixed"]) == (4, 0.75)
