"""How long and how hard to train."""

from dataclasses import dataclass

from codec.errors import ArgumentError
from codec.jscc.attribute.config import SNR_RANGE_DB
from codec.learn.training.recipes import AnyRecipe
from codec.util.checks import checked_integer, checked_number


@dataclass(frozen=True)
class Recipe(AnyRecipe):
    """Settings that change the weights but not the shape. See docs/attributes.md for each."""

    epochs: int = 20
    label_epochs: int = 2
    protection_epochs: int = 4
    batch_size: int = 128
    rate: float = 2e-3
    privacy_weight: float = 3.0
    entropy_weight: float = 10.0
    adversary_steps: int = 3
    seed: int = 0
    bfloat16: bool = False
    snr_range_db: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "label_epochs", "protection_epochs", "adversary_steps":
            checked_integer(getattr(self, name), name, 1)
        checked_number(self.privacy_weight, "privacy_weight", 0.0)
        checked_number(self.entropy_weight, "entropy_weight", 0.0)
        if self.snr_range_db is not None:
            object.__setattr__(self, "snr_range_db", _checked_range(self.snr_range_db))


def _checked_range(ends: tuple[float, float]) -> tuple[float, float]:
    try:
        low, high = ends
    except (TypeError, ValueError):
        raise ArgumentError(f"snr_range_db must be a pair (low, high), not {ends!r}") from None
    checked_number(low, "the low end of snr_range_db", *SNR_RANGE_DB)
    checked_number(high, "the high end of snr_range_db", low, SNR_RANGE_DB[1])
    return float(low), float(high)
