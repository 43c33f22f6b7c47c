"""Whole calls, as users make them."""

import cProfile
import pstats
import subprocess
import sys
import tracemalloc
from functools import partial

import constriction
import numpy as np

import codec
from bench.measure import best_times, counting_candidates, require, show
from bench.sizes import checked
from bench.workloads import PRIOR, channel, faint, vae_like
from codec.rcc.methods.table import METHOD_CHOICES, METHODS

# The functions whose time makes up each stage; planning is what the others leave.
STAGES = {
    "tables": ["start_search"],
    "scan": ["counted"],  # The profiler does not see the extension itself, behind a partial.
    "rescoring": ["<built-in method codec._search.rescore>"],
    "coding": ["finish", "write_body", "finished", "sealed"],
}


def split(name: str, q: codec.Normal, method: str, **target: float) -> None:
    checked(q, PRIOR, 0, method=method)
    with counting_candidates(), cProfile.Profile() as profile:
        codec.encode_sample(q, PRIOR, 0, method=method, threads=1)
    spent: dict[str, float] = {}
    for (_, _, function), (_, _, _, seconds, _) in pstats.Stats(profile).stats.items():
        spent[function] = max(spent.get(function, 0), seconds)
    total = spent["encode_sample"]
    shares = {s: sum(spent.get(f, 0) for f in fs) / total for s, fs in STAGES.items()}
    shares = {"planning": 1 - sum(shares.values()), **shares}
    detail = f"{total:.2f} s: " + ", ".join(f"{s} {share:.0%}" for s, share in shares.items())
    show(f"{name}: outside the scan", 100 * (1 - shares["scan"]), "%", detail, **target)


def dither() -> None:
    q, rng = channel(0), np.random.default_rng(0)
    data = checked(q, PRIOR, 0, method="dither").data
    symbols = np.clip(np.rint(3.5 * rng.standard_normal(10**6)) + 16, 0, 32).astype(np.int32)
    model = constriction.stream.model.Categorical(np.bincount(symbols) + 1.0, perfect=False)

    def plain_encode() -> np.ndarray:
        rng.standard_normal(10**6)
        encoder = constriction.stream.queue.RangeEncoder()
        encoder.encode(symbols, model)
        return encoder.get_compressed()

    def plain_decode() -> np.ndarray:
        rng.standard_normal(10**6)
        return constriction.stream.queue.RangeDecoder(words).decode(model, 10**6)

    words = plain_encode()
    require(np.array_equal(plain_decode(), symbols), "the baseline's symbols")
    for name, ours, plain in (
        ("encode", partial(codec.encode_sample, q, PRIOR, 0, method="dither"), plain_encode),
        ("decode", partial(codec.decode_sample, data, PRIOR, 0), plain_decode),
    ):
        own, base = best_times(ours, plain)
        detail = f"{1e3 * own:.0f} against {1e3 * base:.0f} ms"
        show(
            f"dither, 10^6: {name} against normals and coding", own / base, "x", detail, at_most=10
        )


def decoding() -> None:
    decode = partial(codec.decode_sample, checked(faint(0), PRIOR, 0).data, PRIOR, 0)
    normals = partial(np.random.default_rng(0).standard_normal, 16_384)
    own, base = best_times(decode, normals, repeats=200)
    detail = f"{1e3 * own:.2f} ms"
    show("decoding 16,384 against standard_normal", own / base, "x", detail, at_most=50)


def batch(count: int, tolerance: float | None, **target: float) -> None:
    means = np.random.default_rng(0).standard_normal((count, 16))
    means *= np.sqrt(8 * np.log(2)) / np.linalg.norm(means, axis=1, keepdims=True)
    seeds, results = range(len(means)), {}

    def together() -> None:
        q = codec.Normal(means, 1.0)
        results["batch"] = codec.encode_batch(q, PRIOR, seeds, tolerance=tolerance)

    def loop() -> None:
        results["loop"] = [
            codec.encode_sample(codec.Normal(means[s], 1.0), PRIOR, s, tolerance=tolerance)
            for s in seeds
        ]

    fast, slow = best_times(together, loop, repeats=4)
    require([m.data for m in results["batch"]] == [m.data for m in results["loop"]], "the batch")
    detail = f"{fast:.2f} against {slow:.2f} s"
    name = f"{count:,} messages, {tolerance=}: batch against a loop"
    show(name, slow / fast, "x", detail, **target)
    data = [message.data for message in results["batch"]]
    batched, singly, unchecked = best_times(
        partial(codec.decode_batch, data, PRIOR, seeds),
        lambda: [codec.decode_sample(data[s], PRIOR, s) for s in seeds],
        lambda: [codec.decode_sample(data[s], PRIOR, s, check_prior=False) for s in seeds],
        repeats=2,
    )
    detail = f"{batched:.2f} against {singly:.2f} s; {unchecked:.2f} with check_prior=False"
    show(
        f"  decoding them, of {np.mean([*map(len, data)]):.1f} bytes", singly / batched, "x", detail
    )


def start_up() -> None:
    programs = (
        "import numpy",
        "import codec, sys; assert not {'torch', 'triton'} & set(sys.modules)",
        "from codec import *; p = Normal(0, 1); m = encode_sample(Normal([1, 2], 1), p, 7);"
        "assert (decode_sample(m.data, p, 7) == m.sample).all()",
        "from codec import *; encode_sample(Normal([1, 2], 0.5), Normal(0, 1), 7, method='orc')",
    )
    runs = [partial(subprocess.run, [sys.executable, "-c", code], check=True) for code in programs]
    base, imported, used, searched = best_times(*runs, repeats=15)
    show("import codec against import numpy", imported / base, "x", f"{imported:.2f} s", at_most=5)
    show("the same with a first encode and decode", used / base, "x", f"{used:.2f} s", at_most=12)
    show('the same with a first method="orc"', searched / base, "x", f"{searched:.2f} s", at_most=4)


def peak_memory(function: partial[codec.Message]) -> int:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling() -> None:
    for method in METHOD_CHOICES:
        calls = []
        for size in (10**4, 10**5):
            q, p = channel(0, size, snr_db=15 if method == "hybrid" else 3), PRIOR
            if method in METHODS and METHODS[method].discrete:
                q, p = codec.Bernoulli(logits=q.loc), codec.Bernoulli(0.5)
            calls.append(partial(checked, q, p, 0, method=method, tolerance=0.2))
        small, large = best_times(*calls, repeats=2)
        show(f"{method}, 10^4 to 10^5: time", large / small, "x", f"{large:.2f} s", at_most=15)
        small, large = map(peak_memory, calls)
        show(f"{method}: memory", large / small, "x", f"{large / 2**20:.0f} MiB", at_most=12)


def main() -> None:
    split("16,384 of 0.1 bit", faint(0), "pfr", at_most=100 / 3)
    split("4,096 VAE-like", vae_like(0), "auto")
    dither()
    decoding()
    batch(10_000, 0.01, at_least=10)
    batch(2_000, None)
    start_up()
    scaling()


if __name__ == "__main__":
    main()
