"""A receiver whose p gives another sample gets an error, and one whose p is near never does."""

import numpy as np
import pytest
import torch
from scipy import stats
from torch import distributions as td

import codec
from tests.core.cases import PRIOR
from tests.core.test_damage import flipped

SENT = codec.Normal(100.0, 5.0)


def as_message(q, p, seed):
    data = codec.encode_sample(q, p, seed, method=method_for(q)).data
    return lambda own, **options: codec.decode_sample(data, own, seed, **options)


def as_dict(q, p, seed):
    data = codec.encode_sample({"z": q}, {"z": p}, seed, method=method_for(q)).data
    return lambda own, **options: codec.decode_sample(data, {"z": own}, seed, **options)["z"]


def as_stream(q, p, seed):
    encoder = codec.StreamEncoder(seed, method=method_for(q))
    encoder.encode(q, p)
    data = encoder.flush()
    return lambda own, **options: codec.StreamDecoder(seed, data, **options).decode(own)


def method_for(q):
    return "rank" if isinstance(q, codec.Categorical) else "dither"


CONTAINERS = pytest.mark.parametrize("send", [as_message, as_dict, as_stream])


def passes(read, *arguments, **options):
    try:
        read(*arguments, **options)
    except codec.DecodeError as error:
        assert (
            "intact" in str(error) and "prior" in str(error) and "check_prior=False" in str(error)
        )
        return False
    return True


@CONTAINERS
def test_another_prior_is_named_and_the_check_can_be_waived(send):
    readers = [send(codec.Normal(101.0, 2.0), SENT, seed) for seed in range(50)]
    assert sum(passes(read, PRIOR) for read in readers) <= 2
    assert readers[0](PRIOR, check_prior=False) == pytest.approx((readers[0](SENT) - 100) / 5)


def test_a_batch_is_checked_as_each_of_its_messages_is(monkeypatch):
    monkeypatch.setattr("codec.dicts.messages._MARKS_AT_ONCE", 7)
    data = [own.data for own in codec.encode_batch([SENT] * 40, SENT, range(40))]
    for p in SENT, codec.Normal(100.05, 4.95):
        assert len(codec.decode_batch(data, p, range(40))) == 40
    data[30] = codec.encode_sample(PRIOR, PRIOR, 30).data
    with pytest.raises(codec.DecodeError, match=r"message 30.*another prior"):
        codec.decode_batch(data, SENT, range(40))
    assert len(codec.decode_batch(data, SENT, range(40), check_prior=False)) == 40


def share_that_passes(p, other, count):
    messages = codec.encode_batch([p] * count, p, range(count), batched_prior=False)
    read = (passes(codec.decode_sample, own.data, other, n) for n, own in enumerate(messages))
    return sum(read) / count


LOCS = np.random.default_rng(0).normal(size=(2, 24))


@pytest.mark.parametrize(
    ("p", "other"),
    [
        (SENT, codec.Normal(100.0, 6.0)),
        (codec.Normal(1000.0, 1.0), codec.Normal(1001.0, 1.0)),
        (codec.Laplace(LOCS[0], 1.0), codec.Laplace(LOCS[1], 1.0)),
        (codec.Uniform(0.0, 1.0), codec.Uniform(0.0, 2.0)),
        (codec.TruncatedNormal(0.0, 1.0, -1.0, 1.0), codec.TruncatedNormal(0.0, 1.0, -2.0, 2.0)),
    ],
)
def test_priors_that_differ_in_any_way_seldom_pass(p, other):
    assert share_that_passes(p, other, 300) <= 0.02  # bench/checks.py has the rate, 0.006.


def test_a_full_covariance_is_covered():
    tril = torch.tensor([[1.0, 0.0], [0.5, 1.0]])
    p, far = (td.MultivariateNormal(torch.full((2,), x), scale_tril=tril) for x in (0.0, 9.0))
    near = td.MultivariateNormal(torch.full((2,), 0.01), scale_tril=1.01 * tril)
    assert share_that_passes(p, far, 30) <= 0.1
    assert share_that_passes(p, near, 30) == 1


@pytest.mark.parametrize("size", [1, 40])
@pytest.mark.parametrize("family", ["Normal", "Logistic", "Uniform", "TruncatedNormal"])
def test_a_prior_that_is_off_by_one_percent_always_passes(family, size):
    rng = np.random.default_rng(size)
    scale = 10 ** rng.uniform(-200, 200, size)
    loc = scale * rng.normal(size=size) * 10 ** rng.uniform(-2, 7, size)
    parameters = {
        "Uniform": (loc, loc + scale),
        "TruncatedNormal": (loc, scale, loc - scale, loc + 3 * scale),
    }.get(family, (loc, scale))
    p = getattr(codec, family)(*parameters)
    for seed, message in enumerate(codec.encode_batch([p] * 150, p, range(150))):
        moved = [own + rng.choice([-0.01, 0.01], size) * scale for own in parameters]
        codec.decode_sample(message.data, getattr(codec, family)(*moved), seed)


def test_a_mixture_is_covered_though_its_median_is_unstable():
    def mixture(weight, loc, scale=1.0):
        return codec.Mixture([weight, 1 - weight], codec.Normal([-loc, loc], scale))

    p = mixture(0.5, 30.0)
    assert share_that_passes(p, mixture(0.5 + 1e-7, 30.01, 1.01), 30) == 1
    assert share_that_passes(p, mixture(0.5, 3.0), 30) <= 0.1


def test_a_family_of_scipys_is_covered():
    assert share_that_passes(stats.gamma(2.0), stats.gamma(9.0), 10) <= 0.1
    assert share_that_passes(stats.gamma(2.0), stats.gamma(2.0, 0.01, 1.01), 10) == 1


def test_counts_are_covered_as_classes_are():
    data = codec.encode_sample(stats.poisson(np.full(20, 6.0)), stats.poisson(5.0), 1).data
    assert passes(codec.decode_sample, data, stats.poisson(5 + 1e-9), 1)
    assert not passes(codec.decode_sample, data, stats.poisson(7.0), 1)


def test_an_ulp_of_float32_passes_though_it_is_most_of_the_scale():
    loc = np.float32(1000)
    p, near = codec.Normal(float(loc), 1e-4), codec.Normal(float(np.nextafter(loc, 2 * loc)), 1e-4)
    assert share_that_passes(p, near, 100) == 1


def test_all_steps_of_a_frame_are_probed_and_near_ones_pass():
    caught, rng = np.zeros(3), np.random.default_rng(0)
    priors = [codec.Normal(np.full(2, 10.0 * step), 1.0) for step in range(3)]
    for seed in range(20):
        encoder = codec.StreamEncoder(seed, method="dither")
        for p in priors:
            encoder.encode(p, p)
        data = encoder.flush()

        def read(priors, data=data, seed=seed):
            return list(map(codec.StreamDecoder(seed, data).decode, priors))

        read([codec.Normal(p.loc + rng.choice([-0.01, 0.01], 2), 1.01) for p in priors])
        for wrong in range(3):
            own = [*priors[:wrong], codec.Normal(np.full(2, -9.0), 1.0), *priors[wrong + 1 :]]
            caught[wrong] += not passes(read, own)
    assert caught.min() >= 18


@CONTAINERS
def test_other_classes_never_come_silently_and_the_same_ones_pass(send):
    rng, outcomes = np.random.default_rng(0), set()
    for seed in range(12):
        q, p = rng.normal(size=(2, 64, 50))
        read = send(codec.Categorical(logits=q), codec.Categorical(logits=p), seed)
        near = codec.Categorical(logits=p + rng.normal(0, 2e-3, p.shape))
        same = np.array_equal(read(near, check_prior=False), read(codec.Categorical(logits=p)))
        assert passes(read, near) == same
        outcomes.add(same)
    assert outcomes == {False, True}


def test_damage_is_called_damage_also_under_the_waiver():
    q, encoder = codec.Normal([101.0, 99.0], 2.0), codec.StreamEncoder(1, method="dither")
    message = codec.encode_sample(q, SENT, 1, method="dither").data
    encoder.encode(q, SENT)
    stream, seen = encoder.flush(), 0
    for check_prior in True, False:
        for bit in range(8 * len(message) - 4):
            with pytest.raises(codec.DecodeError, match="damaged"):
                codec.decode_sample(flipped(message, bit), SENT, 1, check_prior=check_prior)
        for bit in range(8, 8 * len(stream) - 16):  # The last byte is the prior's own.
            decoder = codec.StreamDecoder(1, flipped(stream, bit), check_prior=check_prior)
            with pytest.raises(codec.DecodeError) as caught:
                decoder.decode(SENT)  # Nearly always this refuses, and no wrong sample is seen.
                seen += 1
                decoder.decode(SENT)
            assert "intact" not in str(caught.value)
    assert seen <= 2


def test_a_streams_tokens_allow_a_drift_unless_told_otherwise():
    rng = np.random.default_rng(0)
    q, p = rng.normal(0, 2, (2, 200, 300))
    drifted = codec.Categorical(logits=p + rng.uniform(-1e-3, 1e-3, p.shape))
    q, p = codec.Categorical(logits=q), codec.Categorical(logits=p)

    def sent(q, p, **options):
        encoder = codec.StreamEncoder(3, **options)
        encoder.encode(q, p)
        return encoder.flush()

    assert sent(q, p) == sent(q, p, drift=1e-3)
    codec.StreamDecoder(3, sent(q, p)).decode(drifted)
    codec.StreamDecoder(3, sent({"t": q, "z": SENT}, {"t": p, "z": SENT})).decode(
        {"t": drifted, "z": SENT}
    )
    assert not passes(codec.StreamDecoder(3, sent(q, p, drift=0, method="rank")).decode, drifted)
    coins = codec.Bernoulli(np.full(30, 0.55)), codec.Bernoulli(0.5)
    assert sent(*coins) == sent(*coins, drift=0) != sent(*coins, drift=1e-3)
