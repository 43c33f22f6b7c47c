"""Draws docs/effort.png: bytes against the encoder's time, on one thread, for each effort."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import codec
from bench.measure import show
from bench.workloads import PRIOR, channel, faint, vae_like

# The name, the method, the targets, the seeds to average over, and the efforts that differ.
CASES = (
    ("low-rate", "trellis", faint, 64, range(1, 10)),
    ("16,384 at 10 dB", "trellis", partial(channel, size=2**14, snr_db=10), 32, range(5, 10)),
    ("2^20 VAE-like", "polar", partial(vae_like, size=2**20), 3, range(1, 9)),
    ("512 VAE-like", "pfr", partial(vae_like, size=512), 4, range(1, 10)),
)


def measure(method: str, make, seeds: int, effort: int) -> tuple[float, float]:
    seconds, sizes, kl_bits = [], 0, 0.0
    for seed in range(seeds):
        q, start = make(seed), time.perf_counter()
        message = codec.encode_sample(q, PRIOR, seed, method=method, effort=effort, threads=1)
        seconds.append(time.perf_counter() - start)
        sizes, kl_bits = sizes + len(message.data), kl_bits + message.kl_bits
    return float(np.median(seconds)), 8 * sizes / kl_bits


def main() -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, case in zip(figure.subplots(2, 2).flat, CASES, strict=True):
        workload, method, make, seeds, efforts = case
        name = f"{workload}, by {method}"
        points = [measure(method, make, seeds, effort) for effort in efforts]
        axes.semilogx(*np.transpose(points) * [[1e3], [1]], ".-")
        axes.margins(0.1)
        for effort, (seconds, ratio) in zip(efforts, points, strict=True):
            axes.annotate(effort, (1e3 * seconds, ratio), (4, 3), textcoords="offset points")
            show(f"{name}: effort {effort}", ratio, "x KL", f"{1e3 * seconds:.1f} ms")
        axes.set(title=name, xlabel="median time to encode (ms)", ylabel="bytes over the KL")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "235" else "")
    figure.savefig(Path(__file__).parents[1] / "docs" / "effort.png", dpi=90)


if __name__ == "__main__":
    main()
