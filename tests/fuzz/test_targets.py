"""A short seeded run of every fuzz target, and the inputs that once broke one."""

import numpy as np
import pytest

from tests.core.test_damage import mutations
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_reads_its_examples_and_survives_their_mutations(name):
    target, rng = TARGETS[name], np.random.default_rng(0)
    examples = list(target.examples())
    for example in examples:
        target.read(example)
        for data in mutations(example, rng, 150 // len(examples)):
            target(data)
    target(b"")
