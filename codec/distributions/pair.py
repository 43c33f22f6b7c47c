"""q and p together: checked against each other, flattened, and in p's standard units."""

import math
from functools import cached_property

import numpy as np

from codec.distributions.arrays import describe_position, require_all
from codec.distributions.law import Law, broadcast_shape, gather
from codec.distributions.moments import divergences
from codec.distributions.rows import ROW, Rows, continuous_records
from codec.errors import ArgumentError, ToleranceError, UnsupportedError
from codec.shared.jit import Floats, Ints, Mask
from codec.shared.quantiles import NORMAL

MAX_SCALE_OCTAVES = 64
# A mean this many of q's scales from p's leaves a float64 sample 11 bits to place within q.
_FARTHEST_MEAN = 2.0**41


class Pair:
    def __init__(self, q: Law, p: Law) -> None:
        self.q, self.p = q, p
        self.shape = broadcast_shape({"q": q.shape, "p": p.shape})
        self.size = math.prod(self.shape)
        self.gaussian = q.family == p.family == NORMAL
        if bool(q.classes) != bool(p.classes):
            raise UnsupportedError(
                f"a {q.name} q cannot be coded against a {p.name} p: "
                "both must be continuous, or both discrete"
            )
        if q.classes != p.classes:
            raise ArgumentError(f"q has {q.classes} classes, but p has {p.classes}")
        with np.errstate(over="ignore"):
            self.mean = self._flat((q.loc - p.loc) / p.scale)
            self.scale = self._flat(q.scale / p.scale)
        limit = 2.0**MAX_SCALE_OCTAVES
        good = (self.scale >= 1 / limit) & (self.scale <= limit)
        self._require(good, self.scale, "q's scale over p's", "must lie between 2^-64 and 2^64")
        good = np.abs(self.mean) <= limit**2
        self._require(good, self.mean, "q's distance from p", "must be at most 2^128 of p's scales")
        self._require_support()

    def _flat(self, values: Floats) -> Floats:
        return np.full(self.shape, values).ravel()

    def _require(self, good: Mask, values: Floats, name: str, rule: str) -> None:
        require_all(good.reshape(self.shape), values.reshape(self.shape), name, rule)

    def _require_support(self) -> None:
        q, p = self.q, self.p
        if p.classes:
            if p.weights.all():
                return
            outside = ((q.weights > 0) & (p.weights == 0)).any(axis=-1)
        elif p.bounded:
            # Bounds that were worked out from a location and a scale are off by rounding.
            slack = 2.0**-50 * (np.abs(p.loc) + np.minimum(p.high - p.low, p.scale))
            outside = q.low < p.low - slack - 2.0**-50 * np.abs(p.low)
            outside = outside | (q.high > p.high + slack + 2.0**-50 * np.abs(p.high))
            outside = outside | (q.low >= p.high) | (q.high <= p.low)
        else:
            return
        if (outside := np.broadcast_to(outside, self.shape)).any():
            raise ArgumentError(
                f"q ({q.name}) has mass outside the support of p ({p.name})"
                f"{self.where(int(np.argmax(outside)))}, so KL(q||p) is infinite"
            )

    def where(self, position: int) -> str:
        return describe_position(position, self.shape)

    def require_resolution(self) -> None:
        """Refuse a q too narrow, for its distance from p, for float64 to hold a sample of it."""
        if (lost := np.abs(self.mean) > _FARTHEST_MEAN * self.scale).any():
            raise ToleranceError(
                f"q lies more than 2^41 of its own scales from p{self.where(int(np.argmax(lost)))}:"
                " float64 cannot hold a sample there, by any method"
            )

    @cached_property
    def divergences(self) -> Floats:
        """KL(q||p) of each coordinate, in nats."""
        if not self.gaussian:
            return divergences(*self.rows)
        # In place, since fresh memory for a large message costs more than the arithmetic.
        excess, total = self.scale - 1, np.log(self.scale)
        np.maximum(np.subtract(excess, total, out=total), 0, out=total)
        total += 0.5 * excess**2
        total += 0.5 * self.mean**2
        return np.asarray(total)

    @cached_property
    def rows(self) -> Rows:
        q, p, positions = self.q, self.p, np.arange(self.size)
        if p.classes:
            return self._class_rows(positions)
        with np.errstate(over="ignore"):
            ends = [(bound - p.loc) / p.scale for bound in (q.low, q.high, p.low, p.high)]
        bounds = np.array([gather(end, self.shape, positions) for end in ends])
        records = continuous_records(q.family, p.family, positions, self.mean, self.scale, bounds)
        return Rows(records, np.empty(0))

    def _class_rows(self, positions: Ints) -> Rows:
        q, p, classes = self.q, self.p, self.p.classes
        with np.errstate(divide="ignore"):
            log_q, log_p = (
                np.log(law.weights.reshape(-1, classes) / law.cumulative[:, -1:]) for law in (q, p)
            )
        records = np.zeros(self.size, ROW)
        records["q_family"], records["p_family"] = q.family, p.family
        records["classes"], records["position"], records["parts"] = classes, positions, 1
        records["q_at"] = q.weight_rows(self.shape, positions) * classes
        records["p_at"] = p.weight_rows(self.shape, positions) * 2 * classes + log_q.size
        return Rows(records, np.concatenate([log_q, np.hstack([log_p, p.cumulative])], axis=None))
