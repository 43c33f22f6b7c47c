"""The schemes, and the settings that fix a model's shape."""

import math
from dataclasses import dataclass, fields
from typing import Any

from codec.errors import ArgumentError
from codec.learn.folders import MAX_CLASSES

MAX_SYMBOLS = 4096
MAX_SIDE = 512
MAX_MLP_PIXELS = 128 * 128
SNR_RANGE_DB = -40.0, 100.0


@dataclass(frozen=True)
class Scheme:
    """How the codeword is made (`coder`), and what then happens to it (`protection`)."""

    coder: str
    protection: str


SCHEMES = {
    "plain": Scheme("joint", "none"),
    "random-discard": Scheme("joint", "random-discard"),
    "adversarial": Scheme("adversarial", "none"),
    "dib": Scheme("dib", "none"),
    "dib-discard": Scheme("dib", "discard"),
    "dib-password": Scheme("dib", "password"),
    "dib-pad": Scheme("dib", "pad"),
    "swap-pad": Scheme("swap", "pad"),
    "align-pad": Scheme("align", "pad"),
    "project-pad": Scheme("project", "pad"),
    "pad-all": Scheme("joint", "pad"),
}
NETWORKS = ("mlp", "conv")


def check_range(name: str, value: object, low: float, high: float = math.inf) -> None:
    """An integer `low` asks for an integer."""
    whole = isinstance(low, int)
    wrong = isinstance(value, bool) or (whole and isinstance(value, float))
    if wrong or not isinstance(value, int | float):
        raise ArgumentError(f"{name} must be {'an integer' if whole else 'a number'}: {value!r}")
    if not low <= value <= high or value == math.inf:
        limits = f"{low} or more" if high == math.inf else f"from {low} to {high}"
        raise ArgumentError(f"{name} must be {limits}, not {value!r}")


def check_choice(name: str, value: object, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class Config:
    """Everything beside the weights that defines a model. See docs/jscc.md for each field."""

    scheme: str = "pad-all"
    symbols: int = 64
    private: int = 8
    network: str = "mlp"
    filters: int = 16
    bob_snr_db: float = 30.0
    eve_snr_db: float = 15.0
    fading: bool = False
    password_length: int = 16
    password_levels: int = 128
    discard_share: float = 0.5
    # `train` takes these from the data.
    height: int = 28
    width: int = 28
    classes: tuple[str, ...] = ("0", "1")
    colour_axes: int = 3

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, SCHEMES)
        check_choice("network", self.network, NETWORKS)
        check_range("symbols", self.symbols, 2, MAX_SYMBOLS)
        if self.is_split:
            check_range("private", self.private, 2, self.symbols - 2)
        else:
            check_range("private", self.private, 0, MAX_SYMBOLS)
        if not isinstance(self.fading, bool):
            raise ArgumentError(f"fading must be True or False, not {self.fading!r}")
        check_range("filters", self.filters, 1, 128)
        check_range("bob_snr_db", self.bob_snr_db, *SNR_RANGE_DB)
        check_range("eve_snr_db", self.eve_snr_db, *SNR_RANGE_DB)
        check_range("password_length", self.password_length, 1, 1024)
        check_range("password_levels", self.password_levels, 2, 1024)
        check_range("discard_share", self.discard_share, 0.0, 1.0)
        check_range("height", self.height, 1, MAX_SIDE)
        check_range("width", self.width, 1, MAX_SIDE)
        check_range("the number of classes", len(self.classes), 2, MAX_CLASSES)
        check_range("colour_axes", self.colour_axes, 1, 3)
        if self.network == "mlp" and self.height * self.width > MAX_MLP_PIXELS:
            raise ArgumentError('images over 128 x 128 pixels need network "conv"')

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Config":
        if unknown := values.keys() - {field.name for field in fields(cls)}:
            raise ArgumentError(f"unknown setting {min(unknown)!r}: upgrade codec")
        values = values | {"classes": tuple(map(str, values["classes"]))}
        return cls(**values)

    @property
    def coder(self) -> str:
        return SCHEMES[self.scheme].coder

    @property
    def protection(self) -> str:
        return SCHEMES[self.scheme].protection

    @property
    def is_split(self) -> bool:
        """Whether the codeword has both a public and a private part."""
        return self.coder not in ("joint", "adversarial")

    @property
    def private_symbols(self) -> int:
        if self.is_split:
            return self.private
        return self.symbols if self.protection == "pad" else 0

    @property
    def public_symbols(self) -> int:
        return self.symbols - self.private_symbols
