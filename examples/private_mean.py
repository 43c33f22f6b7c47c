"""A server estimates the mean of many clients' unit vectors, from a few private bits each."""

import argparse
import sys

import numpy as np

import codec
from codec.privacy import GaussianMean, VectorMean, secret_seed


def survey(mechanism: VectorMean | GaussianMean, vectors: np.ndarray) -> tuple[float, float]:
    """The mean size of a message in bytes, and the squared error of the estimate."""
    seeds = [secret_seed() for _ in vectors]
    messages = [mechanism.encode(vector, seed) for vector, seed in zip(vectors, seeds, strict=True)]
    error = mechanism.estimate(messages, seeds) - vectors.mean(axis=0)
    return float(np.mean([len(message) for message in messages])), float(error @ error)


def run(clients: int, dimensions: int, epsilon: float, bit_counts: list[int]) -> None:
    central = GaussianMean(dimensions, epsilon, delta=1e-6, clients=clients)
    vectors = np.random.default_rng(0).normal(1.0, 1.0, (clients, dimensions))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    print(f"{clients} clients, epsilon {epsilon:g}; as float32 a vector is {4 * dimensions} bytes")
    print("privacy  index bits  bytes  squared error  expected")
    for bits in bit_counts:
        local = VectorMean(dimensions, epsilon, candidates=2**bits)
        size, error = survey(local, vectors)
        expected = local.squared_error(clients)
        print(f"local    {bits:10} {size:6.1f} {error:14.5f} {expected:9.5f}", flush=True)
    size, error = survey(central, vectors)
    expected = dimensions * central.noise_scale**2 / clients
    print(f"central  {'-':>10} {size:6.1f} {error:14.5f} {expected:9.5f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--dimensions", type=int, default=128)
    parser.add_argument("--epsilon", type=float, default=6.0)
    parser.add_argument("--bits", type=int, nargs="+", default=[1, 2, 4, 6, 8, 10])
    options = parser.parse_args()
    try:
        run(options.clients, options.dimensions, options.epsilon, options.bits)
    except codec.CodecError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
