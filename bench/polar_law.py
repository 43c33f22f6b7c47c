"""The checks of tests/core/polar_law.py at length: as the encoder ends, and after two levels."""

import sys
from unittest import mock

import numpy as np

from bench.measure import show
from codec.rcc.polar import sizes
from tests.core.polar_law import CHECKS


def main() -> None:
    count, found = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000, []
    for ending, level_bits in ("", sizes.STOPPING.level_bits), (", ended early", np.inf):
        with mock.patch.object(sizes, "STOPPING", sizes.STOPPING._replace(level_bits=level_bits)):
            for name, check in CHECKS.items():
                found += (own := check(count)).values()
                show(f"{name}{ending}: the least p", min(own.values()), "", min(own, key=own.get))
    show(f"the least of {len(found)} p-values", min(found), "", at_least=0.01 / len(found))


if __name__ == "__main__":
    main()
