"""Streams under real models: a DDPM's steps, and GPT-2's tokens for a receiver with distilgpt2.

It needs the extras `diffusion` and `text`, and downloads about 1 GB of models. Each model and the
coder run on one thread, but for the receiver that is meant to differ.
"""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import codec
from bench.measure import require, show
from codec.util.structures import flatten

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import diffusion
import gpt2_text

_TEXTS, _TOKENS, _TEXTS_IN_A_LONG_STREAM = 50, 100, 10
_SMALL_STREAMS, _SMALL_STEP_MEANS = 5, (1 - 0.25**2) ** 0.5  # So p is the mean of the q.
_PROMPT = "The oldest lighthouse on the coast"


@contextmanager
def timed(owner: type, method: str) -> Iterator[list[float]]:
    """Yields a list that gains the processor's seconds for each call of a method."""
    seconds, original = [], getattr(owner, method)

    def call(*arguments, **options):
        start = time.process_time()
        result = original(*arguments, **options)
        seconds.append(time.process_time() - start)
        return result

    with mock.patch.object(owner, method, call):
        yield seconds


def one_frame(steps: list[tuple[object, object]], seed: int) -> tuple[int, float]:
    """Its bytes, and its KL in bytes."""
    encoder = codec.StreamEncoder(seed, threads=1)
    sent = [encoder.encode(q, p) for q, p in steps]
    data = encoder.flush()
    decoder = codec.StreamDecoder(seed, data)
    for (_, p), step in zip(steps, sent, strict=True):
        both = (flatten(own, "a step").values() for own in (decoder.decode(p), step.sample))
        require(all(map(np.array_equal, *both)), "a step")
    decoder.finish()
    return len(data), sum(step.kl_bits for step in sent) / 8


def empty_steps() -> None:
    priors = {
        "3,072 normals": codec.Normal(np.zeros(3072), 1.0),
        "a token": codec.Categorical(np.ones(50)),
    }
    for name, p in priors.items():
        show(
            f"1,000 steps with q = p, {name}", one_frame([(p, p)] * 1000, 0)[0], "bytes", at_most=20
        )


def frame_ratio(name: str, steps: list[tuple[object, object]], seeds: int) -> None:
    sizes, kls = zip(*(one_frame(steps, seed) for seed in range(seeds)), strict=True)
    detail = f"{min(sizes)} to {max(sizes)} bytes for a KL of {kls[0]:.0f}, over {seeds} seeds"
    show(f"{name}, in one frame", sum(sizes) / sum(kls), "x KL", detail, at_most=1.28)


def small_steps() -> None:
    """As in coding a model block by block. The receiver's p has each step's shape."""

    def ratio(sizes_of: Callable[[np.random.Generator], np.ndarray], as_dicts: bool) -> float:
        sent = []
        for seed in range(_SMALL_STREAMS):
            rng = np.random.default_rng(seed)
            means = [rng.normal(0, _SMALL_STEP_MEANS, size) for size in sizes_of(rng)]
            steps = [(codec.Normal(m, 0.25), codec.Normal(0 * m, 1.0)) for m in means]
            sent.append(
                one_frame([({"w": q}, {"w": p}) for q, p in steps] if as_dicts else steps, seed)
            )
        return sum(size for size, _ in sent) / sum(kl for _, kl in sent)

    even = ratio(lambda _: np.full(150, 8), False)
    for name, as_dicts in ("steps", False), ("dicts", True):
        uneven = ratio(lambda rng: rng.integers(2, 15, 150), as_dicts)
        detail = f"{uneven:.3f} against {even:.3f} x KL"
        show(f"150 {name} of 2 to 14, over steps of 8", uneven / even, "x", detail, at_most=1.08)


def saved_steps(path: Path) -> None:
    means = np.load(path).astype(float)
    p = codec.Normal(np.zeros(means.shape[1:]), 1.0)
    frame_ratio(path.name, [(codec.Normal(row, 1.0), p) for row in means], seeds=5)


def ddpm() -> None:
    model = diffusion.Denoiser(diffusion.MODEL)
    pixels = diffusion.read_photo(diffusion.spectrum.PARROT, model)
    with (
        timed(diffusion.Denoiser, "guess") as network,
        timed(codec.StreamEncoder, "encode") as coder,
        mock.patch.object(
            codec.StreamEncoder, "encode", autospec=True, side_effect=codec.StreamEncoder.encode
        ) as encode,
    ):
        stages = list(diffusion.send(pixels, model, 100, 0))
    frame_ratio("the example's 100 steps", [call.args[1:] for call in encode.call_args_list], 3)
    mean, usual = statistics.mean(coder), statistics.median(network)
    detail = f"{1e3 * mean:.0f} ms (at most {1e3 * max(coder):.0f}) against {1e3 * usual:.0f}"
    show("a mean step of 3,072, over the model's time", mean / usual, "x", detail, at_most=1)

    torch.set_num_threads(2)
    pictures = dict(diffusion.receive(stages[-1].data, model))
    torch.set_num_threads(1)
    gap = max(np.abs(pictures[len(own.data)] - own.pixels.astype(int)).max() for own in stages)
    show("a receiver on two threads: pixels differ by", gap, "/ 255", at_most=1)


class Tee:
    """Codes a text's steps as the example does, and also in the other ways that are compared."""

    def __init__(self, seed: int, long: codec.StreamEncoder) -> None:
        self.encoder, self._long = codec.StreamEncoder(seed, drift=gpt2_text.DRIFT), long
        self.bare = codec.StreamEncoder(seed, drift=0)  # It draws the same tokens.
        self.flush, self.first_logits = self.encoder.flush, []

    def encode(self, q: codec.Categorical, p: codec.Categorical) -> codec.Step:
        self.bare.encode(q, p)
        self._long.encode(q, p)
        self.first_logits.append(p.logits[:1000].clone())
        return self.encoder.encode(q, p)


def receive(tee: Tee, text: gpt2_text.Text, p: gpt2_text.Predictor, seed: int) -> dict[str, float]:
    """Whether each stream fails, and how far the logits are from the sender's."""
    decoders = {
        "drift": codec.StreamDecoder(seed, text.data),
        "bare": codec.StreamDecoder(seed, tee.bare.flush()),
    }
    found = defaultdict(float)
    for token, sent in zip(text.tokens, tee.first_logits, strict=True):
        found["gap"] = max(found["gap"], float((p.logits[0, : len(sent)] - sent).abs().max()))
        for name, decoder in decoders.items():
            try:
                found[name] = (
                    found[name] or decoder.decode(codec.Categorical(logits=p.logits[0])) != token
                )
            except codec.DecodeError:
                found[name] = True
        p.append([[token]])
    return found


def sampled_texts(large: torch.nn.Module, small: torch.nn.Module, prompt: list[int]) -> None:
    seeds = range(_TEXTS)
    longs = [
        codec.StreamEncoder(_TEXTS + n, drift=gpt2_text.DRIFT)
        for n in seeds[::_TEXTS_IN_A_LONG_STREAM]
    ]
    tees = [Tee(seed, longs[seed // _TEXTS_IN_A_LONG_STREAM]) for seed in seeds]
    q, p = (gpt2_text.Predictor(model, [prompt] * _TEXTS) for model in (large, small))
    texts = gpt2_text.send_samples(q, p, _TOKENS, tees)
    count = _TEXTS * _TOKENS
    kl = sum(text.kl_bits for text in texts) / count
    detail = f"KL {kl:.2f}; cross-entropy {sum(t.cross_entropy_bits for t in texts) / count:.2f}"
    in_long = 8 * sum(len(encoder.flush()) for encoder in longs) / count
    show(
        "GPT-2's samples, 1,000 to a stream: over the KL", in_long - kl, "bits", detail, at_most=1.6
    )
    in_short = 8 * sum(len(text.data) for text in texts) / count
    show("the same, 100 to a stream", in_short - kl, "bits")

    found = [receive(tees[n], texts[n], gpt2_text.Predictor(small, [prompt]), n) for n in seeds]
    bare, gap = sum(bool(own["bare"]) for own in found), max(own["gap"] for own in found)
    detail = f"{bare} with drift=0; the first 1,000 logits differ by up to {gap:.1e}"
    failed = sum(bool(own["drift"]) for own in found)
    show(f"of {_TEXTS} sent batched and read with a cache", failed, "fail", detail, at_most=0)


def token_times(large: torch.nn.Module, small: torch.nn.Module, prompt: list[int]) -> None:
    q, p = (gpt2_text.Predictor(model, [prompt]) for model in (large, small))
    with timed(codec.StreamEncoder, "encode") as encoding:
        encoder = codec.StreamEncoder(0, drift=gpt2_text.DRIFT)
        [text] = gpt2_text.send_samples(q, p, _TOKENS, [encoder])
    with (
        timed(codec.StreamDecoder, "decode") as decoding,
        timed(gpt2_text.Predictor, "append") as model,
    ):
        require(gpt2_text.receive(text.data, small, prompt, 0) == text.tokens, "the tokens")
    for name, seconds in ("encoding", encoding), ("decoding", decoding):
        own, usual = statistics.median(seconds), statistics.median(model)
        detail = f"{1e3 * own:.2f} ms against {1e3 * usual:.1f}"
        show(f"{name} a token, over distilgpt2's time", own / usual, "x", detail, at_most=0.1)


def given_text(small: torch.nn.Module, start: int, tokens: list[int]) -> None:
    texts = [gpt2_text.send_given(small, start, tokens, seed, gpt2_text.DRIFT) for seed in range(3)]
    require(gpt2_text.receive(texts[0].data, small, [start], 0) == tokens, "the given text")
    bits = 8 * statistics.mean(len(text.data) for text in texts) / len(tokens)
    detail = f"cross-entropy {texts[0].cross_entropy_bits / len(tokens):.2f}"
    show(f"a given text of {len(tokens)} tokens, for each", bits, "bits", detail, at_most=8)


def language(parts: list[str]) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    names = gpt2_text.SENDER, gpt2_text.RECEIVER
    tokenizer = AutoTokenizer.from_pretrained(names[0])
    large, small = map(AutoModelForCausalLM.from_pretrained, names)
    if "token" in parts:
        token_times(large, small, tokenizer.encode(_PROMPT))
    if "given" in parts:
        given = tokenizer.encode(gpt2_text.TEXT.read_text(encoding="utf-8"))
        given_text(small, tokenizer.bos_token_id, given)
    if "sampled" in parts:
        sampled_texts(large, small, tokenizer.encode(_PROMPT))


def main() -> None:
    everything = ["empty", "small", "ddpm", "token", "given", "sampled"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=everything, default=everything)
    parser.add_argument(
        "--steps", type=Path, help="a .npy file with q's means for each step, against N(0, 1)"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.steps:
        saved_steps(options.steps)
    if "empty" in options.only:
        empty_steps()
    if "small" in options.only:
        small_steps()
    if "ddpm" in options.only:
        ddpm()
    if {"token", "given", "sampled"} & set(options.only):
        language(options.only)


if __name__ == "__main__":
    main()
