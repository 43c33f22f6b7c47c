"""q and p together: checked against each other, flattened, and in p's standard units."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from codec.distributions import divergences
from codec.distributions.arrays import FLOAT64_ROUNDING, broadcast_shape, describe_position, gather
from codec.distributions.law import STUDENT_T, Law, aligned
from codec.distributions.mixtures import MixedForm
from codec.distributions.resolution import require_room
from codec.distributions.rows import ROW, Rows, continuous_records
from codec.distributions.scipy_forms import ScipyForm
from codec.errors import ArgumentError, ToleranceError, UnsupportedError
from codec.shared.quantiles import LAPLACE, LOGISTIC, NORMAL, TRUNCATED_NORMAL, UNIFORM
from codec.util.structures import Path, label
from codec.util.types import Floats, Ints, Mask, Shape

MAX_SCALE_OCTAVES = 64
# A mean this many of q's scales from p's leaves a float64 sample 11 bits to place within q.
_FARTHEST_MEAN = 2.0**41
# A narrow dtype excuses an overshoot of p's bounds up to this share of q's width.
_MOST_OVERSHOOT = 2.0**-6
# No candidate has a class this rare, so a search need not know how much rarer it is.
_LOWEST_LOG_P = -750.0
_TAIL_POWERS = {NORMAL: 2, TRUNCATED_NORMAL: 2, LAPLACE: 1, LOGISTIC: 1}


def differ_by_rounding(q: Law, q_bound: Floats, p: Law, p_bound: Floats) -> Mask:
    """A bound that was worked out from a location and a scale has been rounded up to four times."""
    q_size = np.abs(q.loc) + np.abs(q_bound)
    p_size = np.abs(p.loc) + np.abs(p_bound) + np.minimum(p.high - p.low, p.scale)
    width = np.minimum(q.high - q.low, q.scale + np.abs(q_bound - q.loc))
    slack = np.minimum(2 * (q.rounding * q_size + p.rounding * p_size), _MOST_OVERSHOOT * width)
    slack = np.maximum(slack, 4 * FLOAT64_ROUNDING * p_size)
    gap = np.abs(q_bound - p_bound)
    return np.asarray(np.isfinite(gap) & (gap <= slack))


@np.errstate(divide="ignore")
def _log_shares(law: Law, log_weights: Floats | None) -> Floats:
    """[rows, classes]: the log of each class's probability."""
    logs = np.log(law.weights) if log_weights is None else log_weights.copy()
    logs = logs.reshape(-1, law.classes)
    logs -= np.log(law.cumulative[:, -1:])
    return logs


def _lacks_moment(q: Law, p: Law) -> Any:
    """Where a Student's t lacks the moment that -log p grows by, however small its scale is."""
    family = p.form.family if isinstance(p.form, MixedForm) else p.family
    if q.family != STUDENT_T or not q.form or family not in _TAIL_POWERS:
        return np.array(False)
    return np.asarray(q.form.arrays[0][..., 0] <= _TAIL_POWERS[family])


class Place(NamedTuple):
    """Where a pair lies in the caller's own array or dict, for errors to name positions by."""

    shape: Shape
    start: int = 0
    leaves: tuple[tuple[Path, Shape], ...] = ()  # Of a dict, which lie end to end in `shape`.
    dict_size: int = 0  # The coordinates of that whole dict.

    @classmethod
    def of_leaf(cls, path: Path, shape: Shape) -> "Place":
        return cls(shape, 0, ((path, shape),))

    @property
    def whole_size(self) -> int:
        return self.dict_size or math.prod(self.shape)

    def describe(self, position: int) -> str:
        position += self.start
        for path, shape in self.leaves:
            if path and position < math.prod(shape):
                return f"{describe_position(position, shape)} in {label('key ', path)}"
            position -= math.prod(shape) if path else 0
        return describe_position(position, self.shape)


def require_fine_dtype(q: Law, p: Law, place: Place) -> None:
    """Refuse a q that the dtype of p's samples cannot hold."""

    def where(values: Floats) -> str:
        worst = np.unravel_index(np.argmax(values), values.shape)
        whole = (0,) * (len(place.shape) - values.ndim) + worst
        return place.describe(int(np.ravel_multi_index(whole, place.shape)))

    if not (p.classes or q.classes or 0 in place.shape):
        require_room(q, p.array_type.dtype, where)


def has_rows(q: Law, p: Law) -> bool:
    """Whether `Pair.rows` can hold the pair. Without, only the polar method makes use of p."""
    return q.form is None and p.form is None


class Pair:
    def __init__(self, q: Law, p: Law, place: Place | None = None) -> None:
        q = aligned(q, p)
        self.q, self.p = q, p
        self.shape = broadcast_shape({"q": q.shape, "p": p.shape})
        self.size = math.prod(self.shape)
        self._place = place or Place(self.shape)
        self.gaussian = q.family == p.family == NORMAL
        self.require_compatible(q, p)
        self._true_log_weights = self._check_classes() if p.classes else None
        if p.discrete:
            self._refuse_outside((q.low < p.low) | (q.high > p.high))
        elif p.bounded:
            self.q = q = self._q_within_bounds()
        with np.errstate(over="ignore"):
            self.mean = self._flat(np.subtract(q.loc, p.loc, dtype=np.float64) / p.scale)
            scale = np.divide(q.scale, p.scale, dtype=np.float64)
        # One entry where all are the same, as they mostly are, spares many passes.
        same = scale.size > 0 and scale.min() == scale.max()
        self._scales = scale.ravel()[:1] if same else self._flat(scale)
        if self.size:
            self._require_ranges()

    @staticmethod
    def require_compatible(q: Law, p: Law) -> None:
        if q.discrete != p.discrete:
            raise UnsupportedError(
                f"a {q.name} q cannot be coded against a {p.name} p: "
                "both must be continuous, or both discrete"
            )
        if bool(q.classes) != bool(p.classes):
            raise UnsupportedError(
                f"a {q.name} q cannot be coded against a {p.name} p: give both as Categorical, or "
                "both as SciPy's (a Bernoulli is binom(1, p))"
            )
        if q.classes != p.classes:
            raise ArgumentError(f"q has {q.classes} classes, but p has {p.classes}")

    def _require_ranges(self) -> None:
        limit, scales = 2.0**MAX_SCALE_OCTAVES, self._scales
        good = (scales >= 1 / limit) & (scales <= limit)
        self.require(good, scales, "q's scale over p's", "must lie between 2^-64 and 2^64")
        if not self.farthest_mean <= limit**2:
            rule = "must be at most 2^128 of p's scales"
            self.require(np.abs(self.mean) <= limit**2, self.mean, "q's distance from p", rule)

    @cached_property
    def farthest_mean(self) -> float:
        return float(max(self.mean.max(), -self.mean.min()))

    @cached_property
    def scale(self) -> Floats:
        return self._scales if len(self._scales) == self.size else self._scales.repeat(self.size)

    def normals_at(self, positions: Ints) -> tuple[Floats, Floats]:
        """q's means and scales there, in rising order; one scale if all are the same."""
        if len(positions) == self.size:
            return self.mean, self._scales
        scales = self._scales[positions] if len(self._scales) > 1 else self._scales
        return self.mean[positions], scales[:1] if scales.min() == scales.max() else scales

    def standard_at(self, positions: Ints) -> tuple[Floats, Floats]:
        """q's locations and scales at positions in any order; one scale if the pair has one."""
        scales = self._scales
        return self.mean[positions], scales[positions] if len(scales) > 1 else scales

    def _flat(self, values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        return (values if values.shape == self.shape else np.full(self.shape, values)).ravel()

    def require(self, good: Mask, values: Floats, name: str, rule: str) -> None:
        """Raise, naming the first of the flat positions where `good` is false."""
        if not good.all():
            first = int(np.argmin(good))
            raise ArgumentError(f"{name} {rule}, but is {values[first]}{self.where(first)}")

    def _refuse_outside(self, outside: Mask) -> None:
        if (outside := np.broadcast_to(outside, self.shape)).any():
            raise ArgumentError(
                f"q ({self.q.name}) has mass outside the support of p ({self.p.name})"
                f"{self.where(int(np.argmax(outside)))}, so KL(q||p) is infinite"
            )

    def _check_classes(self) -> Floats | None:
        """p's true log-weights, if q has mass on a class whose weight in p has underflowed."""
        q, p = self.q, self.p
        if p.weights.all() or not (unreached := (q.weights > 0) & (p.weights == 0)).any():
            return None
        if p.log_weights is not None:
            unreached &= p.log_weights == -np.inf
        self._refuse_outside(unreached.any(axis=-1))
        return p.log_weights

    @np.errstate(over="ignore", invalid="ignore")
    def _q_within_bounds(self) -> Law:
        """q, less what lies outside p's bounds by rounding alone."""
        q, p = self.q, self.p
        below, above = q.low < p.low, q.high > p.high
        if not (below.any() or above.any()):
            return q
        outside = (q.low >= p.high) | (q.high <= p.low)
        outside = outside | below & ~differ_by_rounding(q, q.low, p, p.low)
        self._refuse_outside(outside | above & ~differ_by_rounding(q, q.high, p, p.high))
        low, high = np.asarray(np.maximum(q.low, p.low)), np.asarray(np.minimum(q.high, p.high))
        q = replace(q, shape=self.shape, low=low, high=high)
        return replace(q, loc=low, scale=np.asarray(high - low)) if q.family == UNIFORM else q

    def where(self, position: int) -> str:
        return self._place.describe(position)

    def require_resolution(self) -> None:
        """Refuse a q too narrow, for its distance from p, for float64 to hold a sample of it."""
        if isinstance(self.q.form, MixedForm):
            centres, spreads = self.q.form.spots
            far = np.abs(centres - self.p.loc[..., None]) > _FARTHEST_MEAN * spreads
            lost = self._flat(np.asarray(far.any(axis=-1)))
        elif self.size == 0 or self.farthest_mean <= _FARTHEST_MEAN * self._scales.min():
            return
        else:
            lost = np.abs(self.mean) > _FARTHEST_MEAN * self._scales
        if lost.any():
            raise ToleranceError(
                f"q lies more than 2^41 of its own scales from p{self.where(int(np.argmax(lost)))}:"
                " float64 cannot hold a sample there, by any method"
            )

    @cached_property
    def divergences(self) -> Floats:
        """KL(q||p) of each coordinate, in nats."""
        q, p = self.q, self.p
        if p.classes:
            return self._flat(divergences.of_tables(q.weights, p.weights, self._true_log_weights))
        if self.gaussian:
            return divergences.of_normals(self.mean, self._scales)
        for name, law in (("q", q), ("p", p)):
            if isinstance(law.form, ScipyForm):
                law.form.require_agreement(name)
        nats = divergences.of_curves(self)
        if (endless := ~(nats < np.inf) | self._flat(_lacks_moment(q, p))).any():
            raise ArgumentError(
                f"KL(q||p) is infinite{self.where(int(np.argmax(endless)))}, as far as float64 can "
                f"tell: q ({q.name}) has mass where p ({p.name}) has none, or far heavier tails"
            )
        return nats

    @cached_property
    def rows(self) -> Rows:
        q, p, positions = self.q, self.p, np.arange(self.size)
        if not has_rows(q, p):
            raise UnsupportedError(
                f"a {q.name} q with a {p.name} p cannot be searched: only the polar method takes "
                "them, or a search with q as a LogRatio"
            )
        if p.classes:
            return self._class_rows(positions)
        with np.errstate(over="ignore"):
            ends = [(bound - p.loc) / p.scale for bound in (q.low, q.high, p.low, p.high)]
        bounds = np.array([gather(end, self.shape, positions) for end in ends])
        records = continuous_records(q.family, p.family, positions, self.mean, self.scale, bounds)
        return Rows(records, np.empty(0))

    def _class_rows(self, positions: Ints) -> Rows:
        q, p, classes = self.q, self.p, self.p.classes
        log_q, log_p = _log_shares(q, None), _log_shares(p, self._true_log_weights)
        if self._true_log_weights is not None:
            np.maximum(log_p, _LOWEST_LOG_P, out=log_p, where=log_p > -np.inf)
        records = np.zeros(self.size, ROW)
        records["q_family"], records["p_family"] = q.family, p.family
        records["classes"], records["position"], records["lattice_size"] = classes, positions, 1
        records["q_at"] = q.weight_rows(self.shape, positions) * classes
        records["p_at"] = p.weight_rows(self.shape, positions) * 2 * classes + log_q.size
        return Rows(records, np.concatenate([log_q, np.hstack([log_p, p.cumulative])], axis=None))
