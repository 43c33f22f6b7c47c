"""What every codec's settings have in common."""

from fractions import Fraction

import numpy as np

from codec.util.checks import checked_integer, checked_number, checked_seed


class AnyRecipe:
    """Each codec's `Recipe` is a frozen dataclass with these fields, and defaults of its own."""

    epochs: int
    batch_size: int
    rate: float
    seed: int

    def __post_init__(self) -> None:
        make_plain(self)
        checked_integer(self.epochs, "epochs", 1)
        checked_integer(self.batch_size, "batch_size", 1)
        checked_number(self.rate, "rate", 1e-9, 1.0)
        checked_seed(self.seed)


def make_plain(settings: object) -> None:
    """Turn the numbers in a frozen dataclass into those that a checkpoint's JSON can hold."""
    for name, value in vars(settings).items():
        if isinstance(value, Fraction | np.floating):
            object.__setattr__(settings, name, float(value))
        elif isinstance(value, np.generic):
            object.__setattr__(settings, name, value.item())
