"""How long and how hard to train."""

from dataclasses import dataclass

from codec.jscc.config import check_range


@dataclass(frozen=True)
class Recipe:
    """Settings that change the weights but not the model's shape. See docs/jscc.md for each."""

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

    def __post_init__(self) -> None:
        for name in "epochs", "label_epochs", "protection_epochs", "batch_size", "adversary_steps":
            check_range(name, getattr(self, name), 1)
        check_range("rate", self.rate, 1e-9, 1.0)
        check_range("privacy_weight", self.privacy_weight, 0.0)
        check_range("entropy_weight", self.entropy_weight, 0.0)
        check_range("seed", self.seed, 0, 2**64 - 1)
