"""What a mechanism promises."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Guarantee:
    """(epsilon, delta)-differential privacy, when one client's value is replaced by any other.

    local: for one message, against anyone, for any seed.
    central: for the estimate alone, against those who have neither messages nor seeds.
    """

    kind: Literal["local", "central"]
    epsilon: float
    delta: float = 0.0
