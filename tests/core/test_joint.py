import tracemalloc

import numba
import numpy as np
import pytest
import torch
from scipy import stats

import codec
from tests.core.cases import follows, round_trip

PLANE = codec.Normal(np.zeros(2), 1)


@numba.njit
def diagonal(z):
    """Narrows the difference of two coordinates to a scale of 1/3, and leaves their sum alone."""
    return -4 * (z[:, 0] - z[:, 1]) ** 2 / 2


@pytest.mark.parametrize("method", ["auto", "orc", "mrc"])
def test_a_numba_ratio_gives_its_law_with_an_unknown_bias(method):
    q = codec.LogRatio(diagonal, 256)
    messages = [round_trip(q, PLANE, seed, method=method) for seed in range(500)]
    x, y = np.array([message.sample for message in messages]).T / np.sqrt(2)
    assert follows(x - y, stats.norm(0, 1 / 3)) and follows(x + y, stats.norm())
    assert np.isnan(messages[0].bias) and np.isnan(messages[0].kl_bits)


def test_a_torch_ratio_picks_the_index_of_its_family():
    mean = torch.tensor([1.0, -0.5, 2.0], dtype=torch.float64, requires_grad=True)
    p = torch.distributions.Normal(torch.zeros_like(mean), 1)
    joint = codec.LogRatio(lambda z: z @ mean, 5000)
    for seed in range(5):
        expected = codec.select_index(codec.Normal(mean, 1), p, seed, candidates=5000)
        assert codec.select_index(joint, p, seed, candidates=5000) == expected


def test_joint_ratios_serve_in_batches_and_streams():
    q, encoder = codec.LogRatio(diagonal, 256), codec.StreamEncoder(0)
    batch = codec.encode_batch([q, PLANE], PLANE, [3, 4])
    assert [m.data for m in batch] == [
        round_trip(q, PLANE, 3).data,
        round_trip(PLANE, PLANE, 4).data,
    ]
    sample = encoder.encode(q, PLANE).sample
    assert np.array_equal(codec.StreamDecoder(0, encoder.flush()).decode(PLANE), sample)


def test_memory_does_not_grow_with_the_candidates():
    peaks = []
    for count in (2**17, 2**17, 2**21):
        tracemalloc.start()
        codec.encode_sample(codec.LogRatio(diagonal, count), PLANE, 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda z: z, "one number for each"),
        (lambda z: z[:, 0] * np.nan, "nan for candidate 0"),
        (lambda z: z[:, 0] - np.inf, "-inf for all 40"),
        (None, "callable"),
    ],
)
def test_a_bad_ratio_is_named(function, complaint):
    with pytest.raises(codec.ArgumentError, match=complaint):
        codec.encode_sample(codec.LogRatio(function, 40), PLANE, 0)
