"""Targets for messages, streams and private messages."""

from unittest import mock

import numpy as np

import codec
from codec import privacy, stream
from codec.bits.container import Check
from codec.distributions.law import to_law
from tests.core import plain_decoder
from tests.core.test_stored import MESSAGES, STREAMS, prior_of
from tests.fuzz.target import pick, target

MAX_ELEMENTS = 5000
SEED = 2**63 + 5
NARROW = codec.Normal(np.float32(0), np.float32(1e36))


def payloads():
    return [bytes([at]) + bytes.fromhex(case["data"])[:-2] for at, case in enumerate(MESSAGES)]


@target(payloads)
def message(data):
    case, payload = pick(MESSAGES, data)
    arguments = payload, prior_of(case), case["seed"]
    options = {"checksum": False, "max_elements": MAX_ELEMENTS}
    sample = codec.decode_sample(*arguments, **options)
    assert np.isfinite(sample).all()
    assert codec.inspect_message(*arguments, **options).shape == sample.shape


def narrow_payloads():
    q = codec.Normal([3e37, 0.0], 1e30)
    return [
        codec.encode_sample(q, NARROW, 0, method=method, checksum=False).data
        for method in ("dither", "slice")
    ]


@target(narrow_payloads)
def float32_message(data):
    sample = codec.decode_sample(data, NARROW, 0, checksum=False, max_elements=MAX_ELEMENTS)
    assert np.isfinite(sample).all()


@target(payloads)
def sealed_message(data):
    """The checksum is made to fit. What decodes must be what docs/format.md says."""
    case, payload = pick(MESSAGES, data)
    p, seed = prior_of(case), case["seed"]
    sealed = payload + Check(seed, to_law(p, "p").description).close(payload)
    sample = codec.decode_sample(sealed, p, seed, max_elements=MAX_ELEMENTS)
    if sample.size <= 100:
        expected = plain_decoder.decode_message(sealed, case["prior"], seed)[0]
        assert sample.ravel().tolist() == expected


def stored_streams():
    return [bytes([size]) + bytes.fromhex(STREAMS[0]["data"]) for size in (0, 3)]


@target(stored_streams)
def checked_stream(data):
    size, data = pick((1, 2, 7, 10**6), data)
    decoder = codec.StreamDecoder(STREAMS[0]["seed"], max_elements=MAX_ELEMENTS)
    steps = STREAMS[0]["steps"].copy()
    for start in range(0, len(data), size):
        decoder.feed(data[start : start + size])
        while decoder.ready and steps:
            assert np.isfinite(decoder.decode(prior_of(steps.pop(0)))).all()
    decoder.finish()


@target(stored_streams)
def unchecked_stream(data):
    with mock.patch.object(stream._Chain, "close", lambda *_: mock.ANY):
        checked_stream(data)


GAUSSIAN = [privacy.GaussianMean(size, 2.0, 1e-6, clients=size**4) for size in (4, 50)]
REPORTS = [
    (privacy.RandomisedResponse(5, 2.0), b"\x03"),
    (privacy.RandomisedResponse(5000, 6.0), b"\x01\x07"),
    (privacy.VectorMean(512, 8.0), b"\x07\x01"),
    (privacy.PoissonRepresentation(codec.Laplace(0.0, 2.0), 1.0), b"\x01\x02"),
    *((mean, mean.encode(np.full(mean.dimensions, 0.1), SEED)) for mean in GAUSSIAN),
]


@target(lambda: [bytes([at]) + data for at, (_, data) in enumerate(REPORTS)])
def private_message(data):
    (mechanism, _), data = pick(REPORTS, data)
    if mechanism in GAUSSIAN:
        data = data[:-2] + mechanism._check(data[:-2], SEED)
    assert np.isfinite(mechanism.decode(data, SEED)).all()
