import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import codec
from codec.privacy import Guarantee, RandomisedResponse
from tests.privacy.audit import epsilon_of, follows, indices_sent


@settings(max_examples=40)
@given(st.integers(2, 60), st.floats(1e-4, 100), st.integers(0, 2**64 - 1))
def test_the_index_costs_epsilon_for_any_seed(classes, epsilon, seed):
    mechanism = RandomisedResponse(classes, epsilon)
    laws = [mechanism.index_law(value, seed) for value in range(classes)]
    assert mechanism.guarantee == Guarantee("local", epsilon, 0.0)
    assert epsilon_of(laws) <= epsilon
    if len({law.argmax() for law in laws}) > 1:
        assert epsilon_of(laws) == pytest.approx(epsilon)


@pytest.mark.parametrize("classes", [4, 1000])
def test_messages_follow_the_audited_law(classes):
    mechanism = RandomisedResponse(classes, 1.5)
    assert follows(indices_sent(mechanism, 2, 9, 3000), mechanism.index_law(2, 9))


def test_few_classes_give_classic_randomised_response():
    mechanism = RandomisedResponse(2, math.log(3))
    assert mechanism.index_law(1, seed=0) == pytest.approx([0.25, 0.75])
    assert mechanism.decode(b"\x01", seed=0).tolist() == [1]


def test_a_million_classes_take_one_byte():
    assert len(RandomisedResponse(10**6, 4.0).encode(999_999, seed=1)) == 1


@pytest.mark.parametrize("classes", [3, 100])
def test_shares_are_unbiased(classes):
    mechanism, seeds = RandomisedResponse(classes, 2.0), np.arange(6000)
    values = np.repeat([0, 1, 2], [4200, 1800, 0])
    messages = list(map(mechanism.encode, values, seeds))
    truth = np.bincount(values, minlength=classes) / len(values)
    errors = mechanism.estimate(messages, seeds) - truth
    assert np.abs(errors).max() < 0.05  # Four standard errors.
    assert abs(errors.mean()) < 0.004


def test_orc_has_no_finite_epsilon():
    """The first candidate arrives first, so the second wins only if it is the client's value."""
    p = codec.Categorical([0.5, 0.5])
    seeds = [s for s in range(2000) if [codec.candidate(p, s, k) for k in (0, 1)] == [0, 1]]

    def second_wins(q, method):
        q = codec.Categorical(q)
        return np.mean([codec.select_index(q, p, s, candidates=2, method=method) for s in seeds])

    assert second_wins([0.75, 0.25], "orc") == 0
    assert second_wins([0.25, 0.75], "orc") == pytest.approx(0.5, abs=0.08)
    assert second_wins([0.75, 0.25], "mrc") == pytest.approx(0.25, abs=0.07)
