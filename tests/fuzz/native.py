"""Targets for the C++. Each is compared with a plainer way to the same answer."""

import numpy as np
import pytest
import torch

from codec import DecodeError, _channels, _native
from codec.channels import reference
from tests.fuzz.target import target


def random_bytes():
    return [np.random.default_rng(seed).bytes(40) for seed in range(8)]


@target(random_bytes, refusal=())
def bit_reader(data):
    """The first 16 bytes name reads, and the rest is read. Writing it back gives the same bits."""
    reader, writer = _native.BitReader(data[16:]), _native.BitWriter()
    bits = "".join(f"{byte:08b}" for byte in data[16:])
    for kind, size in (divmod(byte, 64) for byte in data[:16]):
        left, order, widths = bits[reader.position :], size % 63, np.array([size, 0, size // 2])
        zeros = len(left) - len(left.lstrip("0"))
        needed, read, write, argument = [
            (size, reader.read, writer.write, size),
            (widths.sum(), reader.read_array, writer.write_array, widths),
            (2 * zeros + order + 1, reader.read_golomb, writer.write_golomb, order),
            (8 * size, reader.read_bytes, lambda value, _: writer.write_bytes(value), size),
        ][kind]
        if needed > len(left) or (kind == 2 and zeros + order > 62):
            with pytest.raises(DecodeError):
                read(argument)
            return
        write(read(argument), argument)
        assert reader.remaining == len(left) - needed and writer.size == reader.position
        written = "".join(f"{byte:08b}" for byte in writer.to_bytes())
        assert written[: writer.size] == bits[: reader.position]


@target(random_bytes, refusal=())
def scan(data):
    """Any valid tables give the same contenders on every path."""
    rng, cells = np.random.default_rng(list(data)), (64, 256)[len(data) % 2]
    widths = rng.choice([1, 2, 7, 255, 256, 257, 600], rng.integers(1, 4))
    rows, blocks = widths.sum(), len(widths)
    shifts = np.repeat(rng.integers(0, rng.integers(1, 25), rows, np.uint8), rng.choice([1, 300]))
    tables = (
        rng.integers(rng.choice([0, 250]), 256, (rows, cells), np.uint8),
        rng.integers(0, 2**32, rows, np.uint32),
        shifts[:rows].copy(),
        np.cumsum([0, *widths]),
        rng.integers(-(2**63), 2**63, blocks),
        int(rng.integers(2**32)),
    )
    usual = 120 * widths[:, None] << int(shifts[0])
    thresholds = np.sort(usual * rng.uniform(0.8, 1.2, (blocks, 49))).clip(max=2**31 - 1)
    starts = (2 ** rng.choice([0, 10, 16, 32, 36, 48], 4) - rng.integers(0, 300, 4)).clip(0)
    stops = (starts + rng.choice([0, 1, 17, 400, 400, 400, 9000], 4)).clip(max=2**48)
    spans = np.column_stack([rng.integers(blocks, size=4), starts, stops])
    found = [
        _native.scan(*tables, thresholds.astype(np.int32), spans, 10**5, path, 3)
        for path in _native.simd_paths()
    ]
    assert len({lines[np.lexsort(lines.T)].tobytes() for lines in found}) == 1


@target(random_bytes, refusal=())
def channels(data):
    """Rows of any shape, with the input's bytes as their first floats."""
    rng = np.random.default_rng(list(data))
    # The largest shapes start a second thread.
    shape = rng.choice([0, 1, 3, 9, 70, 521]), rng.choice([0, 1, 7, 16, 33, 255, 2048, 2049])
    x, secret = rng.standard_normal(shape, np.float32), rng.integers(shape[1] + 1)
    odd = np.frombuffer(data, np.float32, min(len(data) // 4, x[:1].size))
    x.flat[: len(odd)] = odd
    pad, noise = rng.choice([0, 5, 2**32 - 1], (2, 16)).tolist()
    sent, received, gradient = (np.empty_like(x) for _ in range(3))
    normalise, padded, noisy = (rng.random(3) < 0.5).tolist()
    streams = pad if padded else None, noise if noisy else None
    _channels.transmit(x, sent, secret, normalise, *streams, 1e-6, 2)
    _channels.transmit_backward(x, sent, gradient, secret, normalise, padded, 2)
    _channels.receive(sent, received, secret, pad, 2)
    parts = torch.from_numpy(x[1:]).tensor_split([shape[1] - secret], dim=1)
    public, private = map(reference.unit_power, parts) if normalise else parts
    private = private.clamp(-reference.CLAMP, reference.CLAMP) if padded else private
    heard = received if padded else sent
    assert np.allclose(heard[1:], torch.cat([public, private], dim=1), atol=1e-3)
