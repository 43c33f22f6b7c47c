"""The polar method: where `auto` takes it, its format, and hard targets."""

import os
from unittest import mock

import numpy as np
import pytest
from scipy import special

import codec
from codec import _native, _polar
from codec.rcc.methods import polar
from codec.rcc.polar import chunks
from tests.core import plain_decoder
from tests.core.cases import PAIRS, PRIOR, PRIORS, follows, methods_of, round_trip, target
from tests.core.test_stored import plain_prior

RNG = np.random.default_rng(0)


def latents(size):
    scale = 2 ** -(RNG.uniform(0, 8, size) * np.where(RNG.random(size) < 0.4, 0.005, 1))
    return codec.Normal(RNG.normal(0, np.sqrt(1 - scale**2)), scale)


def coins(size, change=0.7):
    logits = RNG.normal(size=size)
    q = codec.Bernoulli(logits=logits + RNG.normal(0, change, size))
    return q, codec.Bernoulli(logits=logits)


def ratio_of(message):
    return 8 * len(message.data) / message.kl_bits


LOGITS = RNG.normal(size=(2, 1500, 40))
LARGE = {
    "latents": (latents(4096), PRIOR, 1.2),
    "coins": (*coins(20_000), 1.65),
    "Laplace": (codec.Laplace(RNG.uniform(-1, 1, 16_384), 1.0), codec.Laplace(), 1.4),
    "classes": (
        codec.Categorical(logits=LOGITS[0] + 2 * LOGITS[1]),
        codec.Categorical(logits=LOGITS[0]),
        1.4,
    ),
    "boxes": (
        codec.Uniform(low := RNG.logistic(size=5000), low + 0.1),
        codec.Logistic(0.05, 1.0),
        1.15,
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_by_default_a_large_sample_is_exact_and_near_its_kl(name):
    q, p, limit = LARGE[name]
    message = round_trip(q, p, 0)
    assert methods_of(message, p, 0)[0] == "polar"
    assert message.total_bias == 0 and 1 < ratio_of(message) < limit
    assert codec.estimate_bits(q, p) == pytest.approx(8 * len(message.data), rel=0.1)


@pytest.mark.parametrize("size", [1, 3, 40, 200])
def test_by_default_a_small_message_has_a_total_bias_of_a_millionth(size):
    q = codec.Normal(RNG.normal(0, 0.6, size), 1.0)
    message = round_trip(q, PRIOR, 0, effort=3)
    assert message.total_bias <= 1e-6
    as_dict = codec.encode_sample(
        {"a": q, "b": codec.Laplace(q.loc, 1.0)}, {"a": PRIOR, "b": codec.Logistic()}, 0, effort=3
    )
    assert as_dict.total_bias <= 1e-6
    if size <= 3:
        assert methods_of(message, PRIOR, 0) == ["pfr"] and message.total_bias > 0
        assert 1e-6 < round_trip(q, PRIOR, 0, tolerance=0.01).bias <= 0.01


def test_normals_of_one_scale_stay_with_the_trellis_unless_a_proof_is_asked_for():
    q = codec.Normal(RNG.normal(0, 0.7, 2**16), 0.7)
    assert methods_of(round_trip(q, PRIOR, 0), PRIOR, 0) == ["trellis"]
    assert methods_of(round_trip(q, PRIOR, 0, tolerance=0), PRIOR, 0) == ["polar"]


def test_a_scale_for_each_channel_still_gets_a_close_look():
    scales = 2.0 ** -np.arange(4)
    q = codec.Normal(RNG.normal(0, 0.1 * scales, (2**13, 4)), 0.05 * scales)  # p is far too wide.
    message = round_trip(q, PRIOR, 0)
    assert set(methods_of(message, PRIOR, 0)) == {"trellis"} and ratio_of(message) < 0.5


def test_a_low_rate_with_nearly_one_scale_is_not_lost_to_a_rivals_fixed_cost():
    rng = np.random.default_rng(0)
    q = codec.Normal(rng.normal(0, 0.05, 2**16), rng.uniform(0.9999, 1, 2**16))
    message = round_trip(q, PRIOR, 0)
    assert methods_of(message, PRIOR, 0) == ["trellis"]
    assert len(message.data) < len(codec.encode_sample(q, PRIOR, 0, method="polar").data)


def test_a_close_look_at_its_rivals_does_not_plan_the_polar_part_again():
    scales = np.array([0.3, 0.9])
    q = codec.Normal(np.random.default_rng(0).normal(0, 0.5, (2**14, 2)), scales)
    with mock.patch.object(polar, "reach_of", wraps=polar.reach_of) as planned:
        codec.encode_sample(q, PRIOR, 0)
    assert planned.call_count == 1


@pytest.mark.parametrize(("q_family", "p_family"), PAIRS)
def test_every_pair_decodes_as_the_format_page_says(q_family, p_family):
    (q, law), p = target(q_family, RNG.uniform(-1, 1, 150), 0.3), PRIORS[p_family]
    message = round_trip(q, p, 5, method="polar")
    assert plain_decoder.decode_message(message.data, plain_prior(p), 5)[0] == [*message.sample]
    assert follows(message.sample, law)


@pytest.mark.parametrize("name", ["latents", "coins", "classes"])
def test_all_paths_and_threads_give_the_same_bytes(name):
    q, p, _ = LARGE[name]
    message = round_trip(q, p, 1, effort=1, threads=1)
    for path in _native.simd_paths():
        with mock.patch.dict(os.environ, CODEC_SIMD=path):
            assert round_trip(q, p, 1, effort=1, threads=3).data == message.data


def test_effort_sets_the_chunks():
    q = latents(2**15)
    messages = [round_trip(q, PRIOR, 0, effort=effort) for effort in (1, 5)]
    counts = [codec.inspect_message(own.data, PRIOR, 0).parts[0].chunks for own in messages]
    assert counts == [4, 1] and len(messages[0].data) > len(messages[1].data)


@pytest.mark.parametrize(
    ("mean", "scale"), [(100, 1), (9, 1), (6, 1), (-4.5, 0.01), (0.3, 1e-6), (0, 1e-18), (0, 30)]
)
def test_an_outlier_or_a_needle_costs_a_few_bytes(mean, scale):
    q = LARGE["latents"][0]
    odd = codec.Normal(np.append(q.loc, mean), np.append(q.scale, scale))
    message, usual = round_trip(odd, PRIOR, 0, method="polar"), codec.estimate_bits(q, PRIOR)
    assert abs(message.sample[-1] - mean) < 6 * scale
    assert 8 * len(message.data) < 1.03 * usual + 200


def test_heavier_tails_cost_gradually_more_and_are_rightly_estimated():
    sizes = []
    for scale in 0.7, 0.8, 1.0:
        q = codec.Laplace(np.zeros(2000), scale)
        sizes.append(np.mean([8 * len(round_trip(q, PRIOR, seed).data) for seed in range(16)]))
        assert codec.estimate_bits(q, PRIOR) == pytest.approx(sizes[-1], rel=0.12)
    assert sizes == sorted(sizes) and sizes[1] < 1.6 * sizes[0] and sizes[2] < 2000


def test_a_comb_finer_than_the_first_cells_is_not_left_to_the_ending():
    q = codec.Categorical(np.tile([1.0, 0.0], (3000, 32)))
    message = round_trip(q, codec.Categorical(np.ones(64)), 0, method="polar")
    assert not (message.sample % 2).any() and ratio_of(message) < 1.1


def test_what_q_rules_out_never_comes():
    sure = RNG.random(5000) < 0.5
    q = codec.Bernoulli(np.where(RNG.random(5000) < 0.7, sure, 0.5))
    for seed in range(5):
        sample = round_trip(q, codec.Bernoulli(0.3), seed, method="polar").sample
        assert (sample == q.probs)[q.probs != 0.5].all()


def test_a_class_too_rare_for_a_float_goes_by_its_number():
    shares = np.tile([1.0, 1.0, 0.0], (300, 1))
    shares[7] = 0, 0, 1
    p = codec.Categorical([1, 3, 1e-40])
    message = round_trip(codec.Categorical(shares), p, 0, method="polar")
    assert message.sample[7] == 2 and methods_of(message, p, 0) == ["polar", "class"]


def test_a_prior_that_is_off_by_an_ulp_moves_the_sample_as_little():
    q, loc, scale = LARGE["latents"][0], RNG.normal(0, 0.1, 4096), RNG.uniform(1, 2, 4096)
    message = codec.encode_sample(q, codec.Normal(loc, scale), 0)
    nudged = codec.Normal(np.nextafter(loc, 9), np.nextafter(scale, 9))
    assert np.abs(codec.decode_sample(message.data, nudged, 0) - message.sample).max() < 1e-14


def test_it_serves_dicts_batches_and_streams():
    (q, p, _), (masks, mask_prior) = LARGE["latents"], coins(20_000)
    sent = codec.encode_sample({"z": q, "m": masks}, prior := {"z": p, "m": mask_prior}, 0)
    assert set(methods_of(sent, prior, 0)) == {"polar"}
    received = codec.decode_sample(sent.data, prior, 0)
    assert all(np.array_equal(received[key], sent.sample[key]) for key in prior)
    batch = codec.encode_batch([q, q], p, [3, 4])
    assert [own.data for own in batch] == [codec.encode_sample(q, p, s).data for s in (3, 4)]
    sender = codec.StreamEncoder(0)
    steps = [sender.encode(*pair).sample for pair in ((q, p), (masks, mask_prior), (q, p))]
    receiver = codec.StreamDecoder(0, data := sender.flush())
    assert all(map(np.array_equal, map(receiver.decode, (p, mask_prior, p)), steps))
    assert codec.inspect_stream(data, 0, priors=[p, mask_prior, p]).methods == {"polar": 3}
    assert not np.array_equal(steps[0], steps[2])


def test_the_leaves_of_a_dict_share_a_tree():
    q, p = coins((12, 5000))
    leaves = (
        {n: codec.Bernoulli(logits=row) for n, row in enumerate(own.logits)} for own in (q, p)
    )
    assert codec.estimate_bits(*leaves) < 1.06 * codec.estimate_bits(q, p)


def test_progress_rises_and_an_interrupt_ends_it():
    fractions = []
    codec.encode_sample(*LARGE["latents"][:2], 0, progress=fractions.append)
    assert fractions == sorted(fractions) and len(set(fractions)) > 10

    def interrupt(fraction):
        if fraction > 0.2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        codec.encode_sample(latents(2**15), PRIOR, 0, effort=1, progress=interrupt)


def test_drift_and_very_many_classes_are_refused():
    with pytest.raises(codec.UnsupportedError, match="drift"):
        codec.encode_sample(*coins(10), 0, method="polar", drift=0.01)
    many = codec.Categorical(np.ones(2000))
    with pytest.raises(codec.UnsupportedError, match="2000 classes"):
        codec.encode_sample(many, many, 0, method="polar")


def test_a_rejected_class_outside_p_is_an_error():
    end, p = chunks.ChunkEncoder._end, codec.Bernoulli(np.full(9, 0.5))

    def with_a_wild_value(encoder):
        code, sample = end(encoder)
        return code._replace(rejected=np.array([0]), values=np.array([2.0])), sample

    with mock.patch.object(chunks.ChunkEncoder, "_end", with_a_wild_value):
        message = codec.encode_sample(p, p, 0, method="polar", checksum=False)
    with pytest.raises(codec.DecodeError, match="outside p"):
        codec.decode_sample(message.data, p, 0, checksum=False)


def test_the_normal_tail_has_float64s_precision():
    x, one = np.linspace(-37, 8, 4001), np.ones(1)
    tails = _polar.tails((0, 0 * one, one, one[:0]), x, np.ones_like(x))
    assert (np.abs(tails / special.ndtr(x) - 1) < 1e-15 * (4 + x**2)).all()
