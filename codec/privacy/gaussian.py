"""The Gaussian mechanism, by messages whose coding error is exactly the noise."""

import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from codec.errors import ArgumentError, DecodeError, naming
from codec.privacy import calibration, noise
from codec.privacy.arguments import (
    EPSILONS,
    MULTIPLIERS,
    RADII,
    paired,
    settle_flag,
    settle_float,
    settle_integer,
)
from codec.privacy.chacha_format import ChaChaFormat
from codec.privacy.guarantee import Guarantee
from codec.privacy.legacy import PhiloxFormat
from codec.privacy.seeds import Seed, checked_any_seed, checked_new_secret, checked_secret
from codec.privacy.vectors import Tensors, digest
from codec.rcc.settings import Progress, Settings
from codec.util.checks import checked_bytes, checked_flag, checked_number, require_choice
from codec.util.types import Floats
from codec.util.used_once import Use, claim, fingerprint

_MAX_DIMENSIONS = 2**28
_DELTAS = (1e-15, 0.5)

_ENCODED_BEFORE = (
    "this seed has served another vector or other settings, and the same noise twice would show "
    "their difference: draw a new codec.privacy.secret_seed() for each client and round"
)
_RELEASED_BEFORE = (
    "some of these seeds have served another release, and two releases together would wear the "
    "noise away: keep the first result, and draw a new codec.privacy.secret_seed() for each "
    "client and round"
)


def _fingerprints(reports: list[tuple[bytes, Seed]]) -> Iterator[bytes]:
    for number, (data, seed) in enumerate(reports):
        with naming(number):
            own = fingerprint(checked_bytes(data, "data"), repr(seed))
        yield own


@dataclass(frozen=True)
class GaussianMean:
    """The mean of vectors no longer than `radius`, with central (epsilon, delta) privacy.

    Each of `clients` messages carries a share of the noise. The messages are NOT private from the
    server, which holds their seeds. A seed from `secret_seed()` serves one vector and one release:
    the same call gives the same result, and this process refuses any other.
    With `clip`, a longer vector is scaled down to the radius, and not refused.
    """

    dimensions: int
    epsilon: float
    delta: float
    _: KW_ONLY
    clients: int
    radius: float = 1.0
    clip: bool = False
    _multiplier: float | None = None  # Set by `with_noise`.

    def __post_init__(self) -> None:
        settle_integer(self, "dimensions", 1, _MAX_DIMENSIONS)
        settle_float(self, "epsilon", *(EPSILONS if self._multiplier is None else (0, math.inf)))
        settle_float(self, "delta", *_DELTAS)
        settle_integer(self, "clients", 1, 2**32)
        settle_float(self, "radius", *RADII)
        settle_flag(self, "clip")
        if self._multiplier is not None:
            settle_float(self, "_multiplier", *MULTIPLIERS)
            if not calibration.suffices(self._multiplier, self.epsilon, self.delta):
                raise ArgumentError("the noise given to with_noise is too little for this epsilon")

    @classmethod
    def with_noise(
        cls,
        dimensions: int,
        noise_multiplier: float,
        *,
        clients: int,
        radius: float = 1.0,
        clip: bool = False,
        delta: float = 1e-6,
    ) -> "GaussianMean":
        """The mechanism whose sum has noise of `noise_multiplier` x `radius`, as in Opacus.

        Its `guarantee` is for one release, at `delta`. `guarantee_after` accounts for many.
        """
        sigma = checked_number(noise_multiplier, "noise_multiplier", *MULTIPLIERS)
        epsilon = calibration.least_epsilon(sigma, checked_number(delta, "delta", *_DELTAS))
        return cls(
            dimensions, epsilon, delta, clients=clients, radius=radius, clip=clip, _multiplier=sigma
        )

    @property
    def guarantee(self) -> Guarantee:
        return Guarantee("central", self.epsilon, self.delta)

    @property
    def noise_multiplier(self) -> float:
        """The standard deviation of each coordinate of the sum, over the radius."""
        return self._multiplier or calibration.level_value(self._level)

    @property
    def noise_scale(self) -> float:
        """The standard deviation of each coordinate of one decoded message."""
        return self.radius * self._unit_scale

    def encode(self, vector: Any, seed: bytes, *, method: str = "auto") -> bytes:
        """`vector` may be a dict of tensors, which the server then names by `like`.

        "auto" takes the trellis where it is smaller. "dither" is faster.
        """
        require_choice(method, "method", ("auto", "dither"))
        seed, tensors = checked_new_secret(seed), Tensors(vector, "vector", self.dimensions)
        context, point = self._context(tensors), tensors.in_unit_ball(self.radius, self.clip)
        purpose = fingerprint(context, method, digest(point, self.dimensions))
        with claim([Use(("private message", seed), [purpose])], _ENCODED_BEFORE):
            form = ChaChaFormat(self.dimensions, self._unit_scale, seed, context)
            payload = form.write(point, method)
            return payload + form.check(payload)

    def decode(self, data: bytes, seed: Seed, *, like: Any = None) -> Any:
        """One client's vector plus N(0, noise_scale^2). No guarantee covers this alone."""
        tensors = Tensors.for_result(like, self.dimensions)
        return tensors.filled(self._pieces(data, seed, tensors))

    def estimate(
        self,
        messages: Iterable[bytes],
        seeds: Iterable[Seed],
        *,
        progress: Progress | None = None,
        like: Any = None,
        add_missing_noise: bool = False,
    ) -> Any:
        """The messages' mean with Gaussian noise, which `guarantee` covers.

        Under `clients` messages carry too little noise, unless the server may add the rest.
        """
        reports = paired(messages, seeds, checked_secret)
        may_be_short = checked_flag(add_missing_noise, "add_missing_noise")
        if len(reports) < self.clients and not may_be_short:
            raise ArgumentError(
                f"{len(reports)} messages carry too little noise: the guarantee needs "
                f"{self.clients}, or add_missing_noise=True"
            )
        return self._release(reports, len(reports), like, progress)

    def noisy_sum(
        self,
        messages: Iterable[bytes],
        seeds: Iterable[Seed],
        *,
        progress: Progress | None = None,
        like: Any = None,
    ) -> Any:
        """The sum of up to `clients` messages, with noise of exactly `noise_multiplier` x `radius`.

        The server adds what is missing, so the noise does not tell how many took part.
        `guarantee_after` covers this. Divide it by a number fixed in advance, not by the count.
        """
        reports = paired(messages, seeds, checked_secret, may_be_empty=True)
        if len(reports) > self.clients:
            raise ArgumentError(
                f"the noise of {len(reports)} messages would tell their number, since only "
                f"{self.clients} were planned: take clients from codec.privacy.most_sampled"
            )
        return self._release(reports, 1, like, progress)

    def _release(
        self, reports: list[tuple[bytes, Seed]], divisor: int, like: Any, progress: Progress | None
    ) -> Any:
        settings, tensors = Settings(progress=progress), Tensors.for_result(like, self.dimensions)
        purpose = fingerprint(self._context(tensors), str(divisor), *_fingerprints(reports))
        uses = [Use(("private release", repr(seed)), [purpose]) for _, seed in reports]
        with claim(uses, _RELEASED_BEFORE):
            total = self._sum(reports, tensors, settings)
            if (missing := self.clients - len(reports)) > 0:
                # The same call gets the same noise, which so cannot be averaged away. Rounds that
                # nobody came to all look the same, but each needs noise of its own.
                key = fingerprint("missing noise", purpose) if reports else noise.new_key()
                noise.add_normals(total, self.noise_scale * math.sqrt(missing), key)
            total /= divisor
            return total if like is None else tensors.filled([total])

    def _sum(
        self, reports: list[tuple[bytes, Seed]], tensors: Tensors, settings: Settings
    ) -> Floats:
        total = np.zeros(self.dimensions)
        for number, (data, seed) in enumerate(reports):
            with naming(number):
                start = 0
                for piece in self._pieces(data, seed, tensors):
                    total[start : start + len(piece)] += piece
                    start += len(piece)
                    settings.report((number + start / self.dimensions) / len(reports))
        return total

    def _pieces(self, data: bytes, seed: Seed, tensors: Tensors) -> Iterator[Floats]:
        data, form = checked_bytes(data, "data"), self._format(seed, tensors)
        payload = data[: -form.check_bytes]
        if not payload or form.check(payload) != data[-form.check_bytes :]:
            raise DecodeError(
                "the checksum fails: the message is damaged, or was made with another seed or "
                "other parameters, or from a dict that `like` does not match"
            )
        return (self.radius * piece for piece in form.read(payload))

    def _format(self, seed: Seed, tensors: Tensors) -> PhiloxFormat | ChaChaFormat:
        if isinstance(seed := checked_any_seed(seed), bytes):
            return ChaChaFormat(self.dimensions, self._unit_scale, seed, self._context(tensors))
        return PhiloxFormat(self.dimensions, self._unit_scale, seed, self._context(tensors))

    def _context(self, tensors: Tensors) -> bytes:
        """All that both ends must have alike."""
        layout, sigma = (">QQdd", self._multiplier) if self._multiplier else (">QQqd", self._level)
        parameters = struct.pack(layout, self.dimensions, self.clients, sigma, self.radius)
        return parameters + tensors.description

    @cached_property
    def _level(self) -> int:
        return calibration.least_noise_level(self.epsilon, self.delta)

    @property
    def _unit_scale(self) -> float:
        return self.noise_multiplier / math.sqrt(self.clients)
