"""The trellis method: bytes against the KL, and time against the search and against NumPy."""

import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch

import codec
from bench.measure import best_times, require, show
from bench.sizes import checked, workload
from bench.workloads import PRIOR, channel, faint, sparse

ROOT = Path(__file__).parents[1]
DEMO_PYTHON = ROOT / ".venv-demo" / "bin" / "python"  # That of `make demo`, which has no torch.
SEEDS = 64
RESNET_18 = 11_700_000


def sizes() -> None:
    workload("faint", faint, SEEDS, 1.09)
    workload("faint, effort=9", faint, SEEDS, 1.07, effort=9)
    workload("faint, tolerance=0", faint, SEEDS, 1.20, tolerance=0)
    # One message's size varies by 9%, so it takes more seeds to know the mean to 0.3%.
    workload("400 bits in 16,384 coordinates", sparse, 16 * SEEDS, 1.28)
    for snr_db, target in (0, 1.15), (10, 1.075), (20, 1.04):
        workload(f"10^6 at {snr_db} dB", partial(channel, snr_db=snr_db), 1, target)


def against_the_search() -> None:
    encode = partial(codec.encode_sample, faint(0), PRIOR, 0, threads=1)
    search, exact = best_times(
        partial(encode, method="pfr"), partial(encode, tolerance=0), repeats=3
    )
    [default] = best_times(encode, repeats=100)
    detail = f"{1e3 * default:.2f} ms against {search:.2f} s"
    show("faint: faster than pfr", search / default, "x", detail, at_least=300)
    show("the same with tolerance=0", search / exact, "x", f"{exact:.3f} s", at_least=10)


def second_threads_gain() -> float:
    """For NumPy's normals, which share nothing and hold no lock."""

    def draw(threads: int) -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(
                pool.map(lambda seed: np.random.default_rng(seed).standard_normal(10**6), range(4))
            )

    one, two = best_times(partial(draw, 1), partial(draw, 2), repeats=20)
    return one / two


def against_normals() -> None:
    q = channel(0, snr_db=10)
    normals = partial(np.random.default_rng(0).standard_normal, 10**6)
    show("the machine's own gain from a second thread", second_threads_gain(), "x")
    for name, call, target in (
        ("encode", partial(codec.encode_sample, q, PRIOR, 0), 20),
        ("decode", partial(codec.decode_sample, checked(q, PRIOR, 0).data, PRIOR, 0), 12),
    ):
        calls = normals, partial(call, threads=1), partial(call, threads=2)
        base, one, two = best_times(*calls, repeats=20)
        detail = f"{1e3 * one:.0f} against {1e3 * base:.1f} ms"
        show(f"10^6 at 10 dB: {name} against normals", one / base, "x", detail, at_most=target)
        show("  on two threads", one / two, "x", at_least=1.7)


def usual_method(mean: np.ndarray, seed: int, block_bits: int) -> tuple[int, np.ndarray]:
    """Minimal random coding as papers run it: 2^16 candidates for each block, sent in 16 bits."""
    generator, sample = torch.Generator().manual_seed(seed), []
    count = math.ceil(mean @ mean / 2 / math.log(2) / block_bits)
    for block in torch.from_numpy(mean).float().tensor_split(count):
        candidates = torch.randn(2**16, len(block), generator=generator)
        winner = torch.multinomial((candidates @ block).softmax(0), 1, generator=generator)
        sample.append(candidates[winner[0]].clone())
    return 2 * count, torch.cat(sample).double().numpy()


def against_the_usual_method() -> None:
    """A true sample's reach along the mean is off by 2.1% of the mean's length, one deviation."""
    mean = faint(0).loc
    kl_bytes = mean @ mean / 2 / math.log(2) / 8
    torch.set_num_threads(1)
    for block_bits in 16, 12:
        start = time.perf_counter()
        size, sample = usual_method(mean, 0, block_bits)
        seconds, shortfall = time.perf_counter() - start, 1 - sample @ mean / (mean @ mean)
        detail = f"{seconds:.1f} s; {shortfall:+.1%} short along the mean"
        show(f"2^16 candidates for {block_bits} bits of KL", size / kl_bytes, "x KL", detail)
    samples = [checked(faint(0), PRIOR, seed).sample for seed in range(SEEDS)]
    shortfall = 1 - np.mean(samples, axis=0) @ mean / (mean @ mean)
    show(f"the trellis, over {SEEDS} seeds: short along the mean", 100 * shortfall, "%")


MODEL = """
import sys, time, numpy as np, codec
one = np.float32(1)
mean = np.random.default_rng(0).standard_normal(int(sys.argv[1]), np.float32)
mean *= np.sqrt(np.float32(0.139))
q, p, seconds = codec.Normal(mean, one), codec.Normal(0 * one, one), []
for _ in range(3):
    start = time.perf_counter()
    message = codec.encode_sample(q, p, 0)
    seconds.append(time.perf_counter() - start)
assert np.array_equal(codec.decode_sample(message.data, p, 0), message.sample)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(8 * len(message.data) / message.kl_bits, min(seconds), int(peak) * 1024 / 1e9)
"""


def a_whole_model() -> None:
    (_, tenth, _), (ratio, seconds, peak) = (
        map(float, subprocess.check_output([sys.executable, "-c", MODEL, str(size)]).split())
        for size in (RESNET_18 // 10, RESNET_18)
    )
    show("11.7 million float32 of 0.1 bit", ratio, "x KL", at_most=1.10)
    show("  the process's peak", peak, "GB", at_most=0.8)
    show("  time against a tenth of them", seconds / tenth, "x", f"{seconds:.2f} s", at_most=11)


def first_calls() -> None:
    """As after an install: Python has its bytecode."""
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: object, python: object = sys.executable) -> str:
            names = {"PYTHONPYCACHEPREFIX": folder, "PYTHONPATH": str(ROOT)}
            environment = os.environ | names | {"PYTHONDONTWRITEBYTECODE": ""}
            command = list(map(str, (python, *arguments)))
            return subprocess.check_output(command, env=environment, text=True)

        example = (ROOT / "README.md").read_text().split("```python")[1].split("```")[0]
        programs = partial(run, "-c", "import numpy"), partial(run, "-c", example)
        base, own = best_times(*programs, repeats=10)
        show(
            "the README's example against import numpy", own / base, "x", f"{own:.2f} s", at_most=10
        )

        def demo() -> str:
            script = ROOT / "examples" / "photo.py"
            return run(script, "--seed", 0, "--out", folder, "--force", python=DEMO_PYTHON)

        ratio, [own] = float(demo().split("the file is ")[1].split()[0]), best_times(demo)
        show("the demo's file", ratio, "x KL", at_most=1.20)
        show("the demo against import numpy", own / base, "x", f"{own:.2f} s")


def main() -> None:
    require(np.isclose(checked(sparse(0), PRIOR, 0).kl_bits, 400), "the sparse workload's KL")
    parts = sizes, against_the_search, against_normals, against_the_usual_method
    for part in *parts, a_whole_model, first_calls:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
