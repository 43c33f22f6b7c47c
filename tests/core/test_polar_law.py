"""The polar method's samples follow q. bench/polar_law.py runs the same checks for longer."""

import numpy as np
import pytest
from scipy import stats

import codec
from codec.rcc.polar import chunks, sizes
from csrc.polar import reference
from tests.core import polar_law
from tests.core.cases import LEVEL, PRIOR

COUNT = 600


def failures(found):
    return [name for name, value in found.items() if not value > LEVEL]


@pytest.fixture
def early_ending(monkeypatch):
    """After two levels q/p is far from linear, so that much rests on the ending."""
    monkeypatch.setattr(sizes, "STOPPING", sizes.STOPPING._replace(level_bits=np.inf))


@pytest.mark.parametrize("name", polar_law.CHECKS)
def test_samples_follow_q(name):
    assert not failures(polar_law.CHECKS[name](COUNT))


ENDINGS = ["three of three classes", "a rare class", "3 normals", "N(0, 4)"]


@pytest.mark.parametrize("name", ENDINGS)
def test_they_do_so_wherever_the_levels_end(early_ending, name):
    assert not failures(polar_law.CHECKS[name](COUNT))


@pytest.mark.filterwarnings("ignore:invalid value")  # A wrong sample has a cdf of 0 or 1.
@pytest.mark.parametrize("name", ENDINGS[1:])
def test_the_checks_fail_without_the_final_rejection(early_ending, monkeypatch, name):
    ending_of = chunks.ending_of

    def always_accepted(*arguments):
        ending = ending_of(*arguments)
        return ending._replace(acceptance=np.ones_like(ending.acceptance))

    monkeypatch.setattr(chunks, "ending_of", always_accepted)
    assert failures(polar_law.CHECKS[name](COUNT // 4))


@pytest.mark.parametrize(("frozen_under", "sound"), [(0.0, True), (0.3, False)])
def test_the_reference_follows_q_unless_weak_leaves_are_frozen(frozen_under, sound):
    q, rng = stats.norm(np.linspace(-0.5, 1, 13)[:, None], 0.8), np.random.default_rng(0)
    u = q.cdf(reference.sample(q, stats.norm(), (13, 4000), 5, rng, frozen_under))
    assert (not failures(polar_law.uniformity(u) | polar_law.independence(u.T))) == sound


def test_by_default_a_rare_class_comes_as_often_as_q_says():
    q = codec.Categorical(np.tile([0.5, 0.495, 0.005], (8000, 1)))
    messages = codec.encode_batch(q, codec.Categorical([0.5, 0.5 - 1e-6, 1e-6]), range(8000))
    count = sum(int(message.sample) == 2 for message in messages)
    assert stats.binomtest(count, 8000, 0.005).pvalue > LEVEL


def test_chunks_of_like_coordinates_are_independent():
    q = codec.Normal(np.zeros(2**13), np.resize([0.01, 0.02], 2**13))
    message = codec.encode_sample(q, PRIOR, 0, method="polar", effort=1)
    assert codec.inspect_message(message.data, PRIOR, 0).parts[0].chunks == 2
    assert len(np.unique(message.sample)) == 2**13
