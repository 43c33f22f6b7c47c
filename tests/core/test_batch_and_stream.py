import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import codec
from tests.core.cases import PRIOR, follows, pairs, seeds


def assert_same(batch, singles):
    assert [m.data for m in batch] == [m.data for m in singles]
    for ours, theirs in zip(batch, singles, strict=True):
        assert np.array_equal(ours.sample, theirs.sample) and ours.bias == theirs.bias
        assert ours.kl_bits == pytest.approx(theirs.kl_bits)


@pytest.mark.parametrize(
    "method", ["auto", "pfr", "orc", "mrc", "hybrid", "dither", "slice", "trellis"]
)
def test_a_stacked_batch_has_the_bytes_of_a_loop(method):
    rng = np.random.default_rng(0)
    loc = rng.normal(size=(12, 3, 4)) * np.linspace(0, 1, 12)[:, None, None]
    scale, p = rng.uniform(0.7, 1.1, (12, 1, 1)), codec.Normal(np.zeros(4), 1)
    options = {"method": method, "tolerance": 0.05}
    batch = codec.encode_batch(codec.Normal(loc, scale), p, np.arange(12), **options)
    loop = [codec.encode_sample(codec.Normal(loc[i], scale[i]), p, i, **options) for i in range(12)]
    assert_same(batch, loop)
    listed = [codec.Normal(loc[i], scale[i, 0, 0]) for i in range(12)]
    assert_same(codec.encode_batch(listed, p, range(12), **options), loop)
    decoded = codec.decode_batch([m.data for m in batch], p, range(12))
    assert np.array_equal(decoded, [m.sample for m in batch])


@pytest.mark.parametrize("method", ["auto", "pfr"])
def test_a_batch_large_enough_for_threads_has_the_bytes_of_a_loop(method):
    rng = np.random.default_rng(0)
    loc, scale = rng.normal(0, 0.1, (127, 100)), rng.choice([0.9, 1.0], (127, 1))
    batch = codec.encode_batch(
        codec.Normal(loc, scale), PRIOR, range(127), method=method, threads=3
    )
    targets = enumerate(map(codec.Normal, loc, scale))
    assert_same(batch, [codec.encode_sample(q, PRIOR, i, method=method) for i, q in targets])


def test_messages_of_one_block_of_two_halves_and_of_more_share_a_batch():
    rng = np.random.default_rng(0)
    loc = rng.normal(size=(40, 15)) * np.linspace(0.1, 0.9, 40)[:, None]
    batch = codec.encode_batch(codec.Normal(loc, 1.0), PRIOR, range(40), effort=4)
    targets = enumerate(codec.Normal(own, 1.0) for own in loc)
    assert_same(batch, [codec.encode_sample(q, PRIOR, i, effort=4) for i, q in targets])
    decoded = codec.decode_batch([m.data for m in batch], PRIOR, range(40))
    assert np.array_equal(decoded, [m.sample for m in batch])
    reports = [codec.inspect_message(m.data, PRIOR, i) for i, m in enumerate(batch)]
    assert {1, 2} < {part.blocks for report in reports for part in report.parts}
    assert max(m.total_bias for m in batch) <= 1e-6


def test_two_halves_are_samples_of_q():
    loc = np.array([1.3, -1.1, 0.6, 0.9, -1.2])
    batch = codec.encode_batch(
        codec.Normal(np.tile(loc, (3000, 1)), 1), PRIOR, range(3000), effort=4
    )
    assert codec.inspect_message(batch[0].data, PRIOR, 0).parts[0].blocks == 2
    assert batch[0].bias < batch[0].total_bias <= 1e-6
    errors = np.array([m.sample for m in batch]) - loc
    assert all(follows(own, stats.norm()) for own in errors.T)
    assert follows(errors @ loc, stats.norm(0, np.linalg.norm(loc)))


@settings(max_examples=15)
@given(st.lists(st.tuples(pairs(), seeds), max_size=5, unique_by=lambda case: case[1]))
def test_a_list_of_any_families_has_the_bytes_of_a_loop(cases):
    q, p = ([pair[side] for pair, _ in cases] for side in (0, 1))
    keys = [seed for _, seed in cases]
    assert_same(codec.encode_batch(q, p, keys), list(map(codec.encode_sample, q, p, keys)))


def test_a_stack_of_torch_classes():
    logits = torch.randn(6, 2, 9, generator=torch.Generator().manual_seed(0))
    law = torch.distributions.Categorical
    p = law(logits=logits[0])
    loop = [codec.encode_sample(law(logits=logits[i]), p, i) for i in range(6)]
    assert_same(codec.encode_batch(law(logits=logits), p, torch.arange(6)), loop)


def test_a_batch_names_the_message_at_fault():
    good, far = codec.Normal(0.5, 1), codec.Normal(10, 1)
    with pytest.raises(codec.ToleranceError, match="message 1: "):
        codec.encode_batch([good, far], PRIOR, [0, 1], method="orc")
    with pytest.raises(codec.ToleranceError, match="message 1: "):
        codec.encode_batch(codec.Normal([0.5, 10], 1), PRIOR, [0, 1], method="orc")
    with pytest.raises(codec.ArgumentError, match=r"q\[1\].scale must be positive"):
        codec.encode_batch([codec.Normal(0.0, 1.0), codec.Normal(0.0, 0.0)], PRIOR, [0, 1])
    with pytest.raises(codec.ArgumentError, match="1 entries, but there are 2 seeds"):
        codec.encode_batch([good], PRIOR, [0, 1])
    with pytest.raises(codec.DecodeError, match="message 1: the checksum"):
        codec.decode_batch([codec.encode_sample(good, PRIOR, 0).data] * 2, PRIOR, [0, 1])


def test_repeated_seeds_are_refused():
    with pytest.raises(codec.ArgumentError, match="seeds has 7 for 2 messages"):
        codec.encode_batch(codec.Normal(np.zeros(3), 0.5), PRIOR, [7, 8, 7])


def test_a_prior_with_a_row_for_each_seed_needs_batched_prior():
    p = codec.Normal(np.arange(6.0).reshape(3, 2), 1.0)
    rows = [torch.distributions.Normal(torch.tensor(loc), 1.0) for loc in p.loc]
    for q, prior in (p, p), (rows, p), ({"z": p}, {"z": p}):
        with pytest.raises(codec.ArgumentError, match="give batched_prior=True"):
            codec.encode_batch(q, prior, range(3))
    whole = codec.encode_batch(p, p, range(3), batched_prior=False)
    assert codec.decode_batch([m.data for m in whole], p, range(3))[0].shape == (3, 2)
    data = [m.data for m in codec.encode_batch(p, p, range(3), batched_prior=True)]
    for checksum in True, False:
        with pytest.raises(codec.CodecError, match="give batched_prior=True"):
            codec.decode_batch(data, p, range(3), checksum=checksum)


def prior_stacks():
    rng, td = np.random.default_rng(0), torch.distributions
    loc, logits = rng.normal(0, 9, (6, 4)), torch.tensor(rng.normal(size=(2, 6, 3, 5)))
    steps = np.linspace(0, 3, 6)[:, None]  # Some messages fit one block, and some do not.
    tril, mean = torch.tensor(np.tril(rng.uniform(0.5, 1, (6, 4, 4)))), torch.tensor(loc)
    return {
        "normal": lambda at: (codec.Normal((loc + steps)[at], 0.8), codec.Normal(loc[at], 1.0)),
        "fewer axes": lambda at: (
            codec.Uniform(loc[at], loc[at] + 1),
            codec.TruncatedNormal(loc[at, 0], 20.0, -50.0, loc[at, 1] + 70),
        ),
        "classes": lambda at: [td.OneHotCategorical(logits=own[at]) for own in logits],
        "covariance": lambda at: [
            td.MultivariateNormal(mean[at], scale_tril=c * tril[at]) for c in (0.5, 1.0)
        ],
        "transform": lambda at: [td.LogNormal(mean[at], scale) for scale in (0.5, 1.0)],
    }


@pytest.mark.parametrize("name", prior_stacks())
@pytest.mark.parametrize("rounds", ["one", "several"])
def test_a_batched_prior_gives_the_bytes_of_a_loop(name, rounds, monkeypatch):
    pair_at = prior_stacks()[name]
    q, p = pair_at(slice(None))
    with monkeypatch.context() as patch:
        if rounds == "several":
            patch.setattr("codec.rcc.encoder.PIECE_SIZE", 9)
        batch = codec.encode_batch(q, p, range(6), batched_prior=True)
    assert_same(batch, [codec.encode_sample(*pair_at(n), n) for n in range(6)])
    decoded = codec.decode_batch([m.data for m in batch], p, range(6), batched_prior=True)
    assert np.array_equal(decoded, [m.sample for m in batch])


def walk(steps, frame):
    """A random walk, whose every p stands on the sample before."""
    encoder, frames, samples = codec.StreamEncoder(9), [], [np.zeros(6)]
    for step in range(1, steps + 1):
        q = codec.Normal(samples[-1] + 0.5, 0.01 if step % 5 == 0 else 0.8)
        samples.append(encoder.encode(q, codec.Normal(samples[-1], 1)).sample)
        if step % frame == 0:
            frames.append(encoder.flush())
    return frames, np.array(samples)


def test_every_prefix_of_a_stream_gives_its_whole_frames():
    frames, samples = walk(12, 3)
    data, ends = b"".join(frames), np.cumsum([len(frame) for frame in frames])
    decoder, decoded = codec.StreamDecoder(9), [np.zeros(6)]
    for size in range(1, len(data) + 1):
        decoder.feed(data[size - 1 : size])
        while decoder.ready:
            decoded.append(decoder.decode(codec.Normal(decoded[-1], 1)))
        assert len(decoded) - 1 == 3 * (ends <= size).sum()
        with pytest.raises(codec.EndOfStreamError):
            decoder.decode(PRIOR)
        if size > 1 and size not in ends:
            with pytest.raises(codec.DecodeError, match="cut short"):
                decoder.finish()
    decoder.finish()
    assert np.array_equal(decoded, samples)


def test_steps_have_their_own_randomness():
    moves = np.diff(walk(300, 300)[1], axis=0)[np.arange(300) % 5 < 4]
    assert follows(moves, stats.norm(0.5, 0.8))


@pytest.mark.parametrize("order", [(0, 2, 1), (0, 1, 1), (0, 2)])
def test_frames_out_of_order_are_refused(order):
    frames, _ = walk(3, 1)
    decoder = codec.StreamDecoder(9, b"".join(frames[i] for i in order))
    with pytest.raises(codec.DecodeError):
        for _ in order:
            decoder.decode(codec.Normal(np.zeros(6), 1))


def test_a_receiver_whose_classes_diverge_gets_an_error_and_stays_failed():
    encoder, p = codec.StreamEncoder(1), codec.Categorical(np.ones(1000))
    encoder.encode(codec.Categorical(np.arange(1000)), p)
    decoder = codec.StreamDecoder(1, encoder.flush())
    with pytest.raises(codec.DecodeError, match=r"step 1: .*diverged"):
        decoder.decode(codec.Categorical(0.5 ** np.arange(1000)))
    with pytest.raises(codec.DecodeError, match="has failed"):
        decoder.decode(p)


def test_a_step_that_raises_leaves_the_stream_as_it_was():
    def data(*targets):
        encoder = codec.StreamEncoder(2, method="orc")
        for loc in targets:
            try:
                encoder.encode(codec.Normal(loc, 1), PRIOR)
            except codec.ToleranceError:
                assert loc == 10
        return encoder.flush() + encoder.flush()

    assert data(1, 10, 2) == data(1, 2)


def test_a_stream_has_a_last_step(monkeypatch):
    monkeypatch.setattr("codec.rcc.chain.MAX_STEPS", 2)
    encoder = codec.StreamEncoder(0)
    encoder.encode(PRIOR, PRIOR)
    with pytest.raises(codec.ArgumentError, match="at most"):
        encoder.encode(PRIOR, PRIOR)
