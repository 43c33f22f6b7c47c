"""The trellis method: its C++ against the reference, its plans and its sizes."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import codec
from codec import _native, _trellis
from codec.format.payload import Reader, Writer
from codec.rcc.planning import groups
from codec.rcc.trellis.driver import NativeDesign, Trellis, read_codes, write_codes
from codec.rcc.trellis.fields import Quantiser
from codec.rcc.trellis.sizes import AMPLE, best_haze_bits, chunk_bits, word_rates
from codec.shared.philox import Source
from csrc.trellis import reference
from tests.core.cases import PRIOR, methods_of, round_trip, seeds

PATHS = _native.simd_paths()


def normal(size, spread, scale=1.0):
    return codec.Normal(np.random.default_rng(size).normal(0, spread, size), scale)


def parts_of(q, **options):
    return codec.inspect_message(round_trip(q, PRIOR, 0, **options).data, PRIOR, 0).parts


def size_of(q, **options):
    return np.mean([len(round_trip(q, PRIOR, seed, **options).data) for seed in range(4)])


def design_of(chunk):
    return NativeDesign(chunk.seed, 0, 1.0, reference.HAZE, reference.MEMORY, chunk.uniform)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(("size", "uniform"), [(2, True), (37, True), (64, False), (201, False)])
def test_rotations_are_the_references(monkeypatch, path, size, uniform):
    monkeypatch.setenv("CODEC_SIMD", path)
    chunk, x = reference.Chunk(2**40 + 3, size, uniform), normal(size, 1).loc
    matrix = chunk.rotation()
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(size), atol=1e-13)
    for back, expected in (False, matrix @ x), (True, matrix.T @ x):
        _trellis.rotate(design_of(chunk), 0, turned := x.copy(), back)
        np.testing.assert_allclose(turned, expected, atol=1e-12)


@pytest.mark.parametrize("spread", [0.3, 0.8, 1.5, 40])
def test_words_are_as_near_as_the_references(spread):
    """The sample, less its haze, lies in the plane of the word."""
    chunk, mean, sample = reference.Chunk(5, 500), normal(500, spread).loc, np.empty(500)
    [code] = _trellis.encode(design_of(chunk), [(500, 0)], mean, None, 1, sample)
    axis, (on_grid, length, *_) = chunk.rotation() @ mean, code
    haze = reference.HAZE * chunk.normals(reference.HAZE_NOISE, 500)
    found = (chunk.rotation() @ sample - haze)[1:]  # Axis 0 is the plane's other direction.
    assert on_grid == (spread > 1)
    if on_grid:
        step = np.diff(np.unique(found.round(6))).min()
        best = reference.nearest_integers(axis * (found @ axis[1:]) / (axis[1:] @ axis[1:]) / step)[
            1:
        ]
    else:
        best = reference.nearest_signs(chunk, axis, length)[1:]
    ours, theirs = (np.sin(np.arccos(np.corrcoef(w, axis[1:])[0, 1])) for w in (found, best))
    assert ours == pytest.approx(theirs, rel=0.02 if on_grid else 0.001)


@pytest.mark.parametrize("options", [{}, {"tolerance": 0, "effort": 1}, {"effort": 9}])
def test_paths_and_threads_give_the_same_bytes_and_samples(monkeypatch, options):
    size = 3000 if options else 70_000
    q = normal(size, 0.4, np.resize([1.0, 0.97, 0.05], size))
    outcomes = set()
    for path, threads in zip(PATHS, [3, 1, 2, 1], strict=False):
        monkeypatch.setenv("CODEC_SIMD", path)
        message = codec.encode_sample(q, PRIOR, 1, method="trellis", threads=threads, **options)
        decoded = codec.decode_sample(message.data, PRIOR, 1, threads=4 - threads)
        outcomes |= {(message.data, z.tobytes()) for z in (message.sample, decoded)}
    assert len(outcomes) == 1


def test_the_driver_gives_uneven_chunks_whole_or_by_stretches():
    sizes, done = [64, 40_000, 100, 30_000, 5000], []
    trellis, mean = Trellis(Source.of(3), 0.5, Quantiser(6, 4), False, sizes), normal(75_164, 1).loc
    sent, whole, pieces = np.full((3, len(mean)), np.nan)
    codes = trellis.encode(mean.__getitem__, sample=sent, threads=2, progress=done.append)
    write_codes(writer := Writer(), codes, sizes, trellis.quantiser)
    codes = read_codes(Reader(writer.to_bytes()), sizes, trellis.quantiser)
    trellis.decode(codes, whole)
    trellis.decode(codes, pieces.__setitem__, threads=2)
    assert np.array_equal(whole, sent) and np.array_equal(pieces, sent) and done[-1] == 1
    assert np.std(sent - mean) == pytest.approx(0.5, rel=0.01)


@pytest.mark.parametrize("passes", [1, 3])
@pytest.mark.parametrize("rate", [0.05, 0.4, 2.0])
def test_the_model_of_size_is_near_the_real_bits_and_its_ample_form_above(rate, passes):
    sizes, quantiser = np.full(200, 512), Quantiser(8, best_haze_bits(512, rate))
    mean = normal(sizes.sum(), np.sqrt(4**rate - 1)).loc
    trellis = Trellis(Source.of(0), 1.0, quantiser, False, sizes.tolist())
    codes = trellis.encode(mean.__getitem__, passes=passes)
    write_codes(writer := Writer(), codes, trellis.sizes, quantiser)
    energies = (mean.reshape(200, -1) ** 2).sum(axis=1)
    expected = chunk_bits(sizes, energies, quantiser, passes).mean()
    assert writer.raw.size / 200 == pytest.approx(expected, abs=2 + 0.01 * expected)
    assert writer.raw.size < chunk_bits(sizes, energies, quantiser, fit=AMPLE).sum()


@pytest.mark.parametrize("path", PATHS)
def test_words_that_are_decoded_side_by_side_give_the_encoders_sample(monkeypatch, path):
    """Among words of integers at many rates and of uneven sizes, some are of signs."""
    monkeypatch.setenv("CODEC_SIMD", path)
    sizes = [300, 64, 1000, 129, 700, 64, 257, 90, 511, 65, 200, 64]
    spreads = np.repeat([2, 500, 0.3, 9, 3, 1e5, 2, 0.1, 2, 40, 3, 2], sizes)
    means = np.random.default_rng(0).normal(0, spreads)
    trellis = Trellis(Source.of(1), 1.0, Quantiser(10, 4), False, sizes)
    sample, decoded = np.empty((2, len(means)))
    codes = trellis.encode(means.__getitem__, sample=sample)
    assert sum(code.on_grid for code in codes) == 10
    trellis.decode(codes, decoded)
    assert np.array_equal(decoded, sample)


def test_word_rates_have_gradients_in_torch():
    rates = torch.tensor([0.0, 0.3, 0.61, 5.0], dtype=torch.float64, requires_grad=True)
    (found := word_rates(rates, 10)).sum().backward()
    assert found.tolist() == pytest.approx(word_rates(rates.detach().numpy(), 10))
    assert ((rates.grad > 0.9) & (rates.grad < 1.3)).all()


@settings(max_examples=150)
@given(seeds, st.integers(1, 300), st.floats(-200, 12), st.floats(-19, 19), st.floats(0, 30))
def test_every_input_ends_with_a_sample_near_q(seed, size, far, wide, uneven):
    rng = np.random.default_rng(seed)
    scale = (10**wide * 2 ** (uneven * rng.uniform(-1, 1, size))).clip(2.0**-64, 2.0**64)
    mean = scale * 10**far * rng.uniform(-1, 1, size) * (rng.random(size) < rng.random())
    message = round_trip(codec.Normal(mean, scale), PRIOR, seed, method="trellis", effort=2)
    assert np.abs((message.sample - mean) / scale).max() < 6 and message.total_bias == 0


def test_the_rotation_follows_the_tolerance_and_the_size():
    for size, tolerance, rotation in (64, 0.01, "fast"), (63, 0.01, "uniform"), (99, 0, "uniform"):
        [part] = parts_of(normal(size, 1, 0.1), method="trellis", tolerance=tolerance)
        assert (part.method, part.rotation, part.chunks) == ("trellis", rotation, 1)


def test_auto_keeps_uniform_rotations_within_the_efforts_budget(monkeypatch):
    monkeypatch.setattr(groups, "_NORMALS_AT_DEFAULT_EFFORT", 2**19)
    q = normal(4096, 1, 0.1)
    for effort, method, chunks in (7, "trellis", 4), (5, "trellis", 16), (2, "polar", 1):
        [part] = parts_of(q, tolerance=0, effort=effort)
        assert (part.method, part.chunks) == (method, chunks)


def test_scales_that_repeat_are_grouped():
    scales = np.array([[0.05], [0.3], [1.0]])
    q = codec.Normal(np.random.default_rng(0).normal(size=(3, 3000)) * (1.2 - scales), scales)
    assert [(part.method, part.coordinates) for part in parts_of(q)] == [("trellis", 3000)] * 3


@pytest.mark.parametrize(("spread", "scale", "most"), [(0.373, 1, 1.09), (0.953, 0.3015, 1.075)])
def test_sizes_are_near_the_kl(spread, scale, most):
    q = normal(2**14, spread, scale)
    assert 8 * size_of(q) <= most * round_trip(q, PRIOR, 0).kl_bits


@pytest.mark.parametrize(("method", "size"), [("trellis", 2**14), ("pfr", 1000)])
def test_effort_buys_bytes(method, size):
    q = normal(size, 0.373)
    efforts = (1, 5, 9) if method == "trellis" else (1, 4)
    sizes = [size_of(q, method=method, effort=effort) for effort in efforts]
    assert (np.diff(sizes) < 0).all()


@pytest.mark.parametrize("effort", [0, 10, 2.5, "5", None])
def test_an_effort_out_of_range_is_refused(effort):
    with pytest.raises(codec.ArgumentError, match="effort"):
        codec.encode_sample(PRIOR, PRIOR, 0, effort=effort)


def test_the_trellis_takes_only_a_normal_q_but_any_p():
    with pytest.raises(codec.UnsupportedError, match='"trellis" does not support a Laplace q'):
        codec.encode_sample(codec.Laplace(0, 1), PRIOR, 0, method="trellis")
    p = codec.Logistic(0.1, 2.0)
    assert methods_of(round_trip(normal(500, 1, 0.1), p, 0), p, 0) == ["trellis"]


@pytest.mark.parametrize(("size", "spread"), [(4096, 0.1), (4096, 0.4)])
def test_one_outlier_costs_a_few_bytes(size, spread):
    q = normal(size, spread)
    assert size_of(codec.Normal(np.append(q.loc, 100), 1), effort=3) <= size_of(q, effort=3) + 16


def test_a_few_sharp_latents_among_idle_ones_are_exact_within_five_times_the_kl():
    rng = np.random.default_rng(0)
    loc, scale = rng.uniform(-1e-3, 1e-3, 4096), 1 + rng.uniform(-1e-3, 1e-3, 4096)
    sharp = rng.choice(4096, 41, replace=False)
    loc[sharp], scale[sharp] = rng.normal(size=41), 0.01
    message = round_trip(codec.Normal(loc, scale), PRIOR, 0, tolerance=0)
    assert 8 * len(message.data) <= 5 * message.kl_bits and message.total_bias == 0


def test_total_bias_adds_up_the_blocks_and_stops_at_one():
    few, many = (round_trip(normal(n, 0.4), PRIOR, 0, method="orc", effort=1) for n in (200, 9000))
    blocks = codec.inspect_message(few.data, PRIOR, 0).parts[0].blocks
    assert few.bias < few.total_bias <= blocks * few.bias and many.total_bias == 1
    step = codec.StreamEncoder(0, method="orc", effort=1).encode(normal(200, 0.4), PRIOR)
    assert step.bias < step.total_bias < 1
