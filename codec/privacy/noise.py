"""The client's private randomness. It comes from the operating system, and nothing can seed it."""

import random
from bisect import bisect_right
from itertools import accumulate

import numpy as np

from codec.shared.jit import Floats

# Weights are made for this share of epsilon, so that their rounding cannot exceed it.
ROUNDING_MARGIN = 1 - 1e-9
SMALLEST_SECRET_SEED = 2**32

_system: random.Random = random.SystemRandom()


def secret_seed() -> int:
    """A seed from the operating system."""
    return _system.randrange(SMALLEST_SECRET_SEED, 2**64)


def uniforms(count: int) -> Floats:
    """Strictly between 0 and 1."""
    bits = np.frombuffer(_system.randbytes(8 * count), "<u8") >> np.uint64(12)
    return np.asarray((bits + 0.5) * 2.0**-52)


def draw(weights: Floats) -> int:
    """An index in exact proportion to positive weights.

    Sums of floats would round a small weight to nothing, and an index that one value can reach
    and another cannot has no finite epsilon. So the exponent is drawn with integers, and the
    mantissa by rejection.
    """
    mantissas, exponents = np.frexp(weights)
    levels = exponents - exponents.min()
    totals = list(accumulate(n << level for level, n in enumerate(np.bincount(levels).tolist())))
    while True:
        members = np.flatnonzero(levels == bisect_right(totals, _system.randrange(totals[-1])))
        index = int(members[_system.randrange(len(members))])
        if _system.getrandbits(53) < int(mantissas[index] * 2**53):
            return index
