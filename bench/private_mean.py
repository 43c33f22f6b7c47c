"""The private mean of 1,000 unit vectors, against uncompressed PrivUnit at the same epsilon.

PrivUnit (Bhowmick et al., 2018) is tuned here to its least error, with its exact epsilon.
"""

import argparse
import math
import time

import numpy as np
from scipy import special, stats

from codec.privacy import VectorMean

CLIENTS, DIMENSIONS = 1000, 512
TARGET_RATIO, TARGET_BYTES = 1.15, 2


class PrivUnit:
    """A direction e^epsilon times as dense in a cap around the vector as outside it."""

    def __init__(self, epsilon: float) -> None:
        half = (DIMENSIONS - 1) / 2
        self.cosine = stats.beta(half, half, loc=-1, scale=2)
        edges = np.linspace(0, 0.5, 50_001)
        masses = self.cosine.sf(edges)
        moments = (1 - edges**2) ** half / (2 * half * special.beta(0.5, half))
        means = math.expm1(epsilon) * moments / (math.expm1(epsilon) * masses + 1)
        self.mass, self.mean_cosine = masses[means.argmax()], means.max()
        self.in_cap = math.exp(epsilon) * self.mass / (math.expm1(epsilon) * self.mass + 1)

    def estimate(self, vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        inside, u = rng.random(CLIENTS) < self.in_cap, rng.random(CLIENTS)
        cosines = self.cosine.isf(np.where(inside, u * self.mass, 1 - u * (1 - self.mass)))[:, None]
        others = rng.normal(size=vectors.shape)
        others = unit(others - (others * vectors).sum(axis=1, keepdims=True) * vectors)
        reports = cosines * vectors + np.sqrt(1 - cosines**2) * others
        return reports.mean(axis=0) / self.mean_cosine


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def audited_epsilon(mechanism: VectorMean, vectors: np.ndarray) -> float:
    laws = [mechanism.index_law(vector, seed=0) for vector in vectors[:20]]
    return float(np.ptp(np.log(laws), axis=0).max())


def measure(epsilon: float, vectors: np.ndarray, rounds: int, rng: np.random.Generator) -> str:
    mechanism, truth = VectorMean(DIMENSIONS, epsilon), vectors.mean(axis=0)
    if not 0.999 * epsilon < audited_epsilon(mechanism, vectors) <= mechanism.guarantee.epsilon:
        raise SystemExit(f"the index does not have epsilon {epsilon}")
    errors, size, start = [], 0, time.process_time()
    for number in range(rounds):
        seeds = range(number * CLIENTS, (number + 1) * CLIENTS)
        messages = list(map(mechanism.encode, vectors, seeds))
        size = max(size, *map(len, messages))
        errors.append(((mechanism.estimate(messages, seeds) - truth) ** 2).sum())
    milliseconds = 1000 * (time.process_time() - start) / (rounds * CLIENTS)
    baseline = PrivUnit(mechanism.guarantee.epsilon)
    theirs = np.mean([((baseline.estimate(vectors, rng) - truth) ** 2).sum() for _ in range(200)])
    expected = mechanism.squared_error(CLIENTS) / ((baseline.mean_cosine**-2 - 1) / CLIENTS)
    ratio, spread = np.mean(errors) / theirs, stats.sem(errors) / theirs
    verdict = "met" if ratio <= TARGET_RATIO and size <= TARGET_BYTES else "MISSED"
    return (
        f"{epsilon:7g} {size:5} {np.mean(errors):7.4f} {theirs:8.4f} {ratio:6.3f} +- {spread:.3f}"
        f" {expected:8.3f} {milliseconds:9.1f}  {verdict}"
    )


def main(rounds: int = 6) -> None:
    rng = np.random.default_rng(0)
    # Their mean is long, so that a wrong debiasing factor would show in the error.
    vectors = unit(rng.normal(2.0, 1.0, (CLIENTS, DIMENSIONS)))
    print(f"Private mean: target {TARGET_RATIO} x PrivUnit's error in {TARGET_BYTES} bytes")
    print("epsilon bytes   error PrivUnit  measured ratio expected ms/client")
    for epsilon in 2.0, 4.0, 6.0:
        print(measure(epsilon, vectors, rounds, rng), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=6, help="estimates at each epsilon")
    main(parser.parse_args().rounds)
