"""A checked distribution in float64: all that a decoder knows of p."""

import struct
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from codec.distributions import families
from codec.distributions.adapters.adapt import adapt
from codec.distributions.adapters.scipy_families import builtin
from codec.distributions.arrays import (
    FLOAT64_ROUNDING,
    ArrayType,
    broadcast_shape,
    gather,
    require_all,
    require_positive,
    rounding_of,
    rows_at,
    shares_of_the_largest,
    to_floats,
)
from codec.distributions.checked_forms import Checked, checked_mixture, checked_scipy
from codec.distributions.curves import curve_of
from codec.distributions.forms import Form
from codec.distributions.mappings import Bijection, Correlation, Mappings, OneHot, rebased
from codec.errors import ArgumentError
from codec.shared import quantiles
from codec.shared.elementary import exp_each
from codec.util.types import Floats, Ints, Shape

# In the order of their codes in the format.
FAMILIES = (
    families.Normal,
    families.Uniform,
    families.Laplace,
    families.Logistic,
    families.TruncatedNormal,
    families.Bernoulli,
    families.Categorical,
    families.StudentT,
)
# The last three are made of other distributions, and not of arrays alone.
STUDENT_T, MIXTURE, NOISY, FROM_SCIPY = range(len(FAMILIES) - 1, len(FAMILIES) + 3)
# Added to a family's code in a check. A covariance has none, as rounding may make it diagonal.
_MARKS = {OneHot: 64, Bijection: 128}
# Past these, float64 no longer holds a truncated normal's mass to enough digits.
_FARTHEST_BOUND, _NARROWEST_BOUNDS = 35.0, 1e-6
_LARGEST_INTEGER = 2.0**53


@dataclass(frozen=True, eq=False)
class Law:
    """A sample is loc + scale * (a standard value), or a class drawn in proportion to `weights`.

    Without bounds, a large `loc` or `scale` may still be in float32.
    """

    family: int
    shape: Shape
    array_type: ArrayType
    loc: Floats = field(default_factory=lambda: np.array(0.0))
    scale: Floats = field(default_factory=lambda: np.array(1.0))
    low: Floats = field(default_factory=lambda: np.array(-np.inf))
    high: Floats = field(default_factory=lambda: np.array(np.inf))
    weights: Floats = field(default_factory=lambda: np.empty(0))  # [*shape, classes]
    form: Form | None = None  # From STUDENT_T on, it says what the standard value is.
    # The rest is for the encoder's checks; a decoder reads neither.
    log_weights: Floats | None = None  # Kept only if a weight may be 0 by underflow.
    rounding: float = FLOAT64_ROUNDING  # Of the coarsest dtype that a parameter came in.

    @property
    def name(self) -> str:
        if self.form and self.family != STUDENT_T:
            return self.form.name
        return FAMILIES[self.family].__name__

    @property
    def classes(self) -> int:
        """Zero unless the law is a table of weights."""
        return int(self.weights.shape[-1])

    @property
    def discrete(self) -> bool:
        return self.form.discrete if self.form else bool(self.classes)

    @property
    def kind(self) -> Hashable:
        """Laws of one kind differ only in their arrays."""
        return self.family, self.form.kind if self.form else self.classes

    @property
    def work(self) -> int:
        """About what a decoder spends on one coordinate's quantile, in a budget's operations."""
        return self.form.work if self.form else 0

    @cached_property
    def bounded(self) -> bool:
        if self.form:
            return bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())
        return self.family in (quantiles.UNIFORM, quantiles.TRUNCATED_NORMAL)

    def outline(self, positions: Ints) -> tuple[Floats, Floats]:
        """A centre and a spread at these flat positions, of any shape, which move smoothly."""
        flat = positions.ravel()
        centres, spreads = (
            gather(own, self.shape, flat).astype(np.float64) for own in (self.loc, self.scale)
        )
        if self.form:
            own_centres, own_spreads = self.form.outline(self.shape, flat)
            centres, spreads = centres + spreads * own_centres, spreads * own_spreads
        return centres.reshape(positions.shape), spreads.reshape(positions.shape)

    def holds(self, values: Floats, shape: Shape, positions: Ints) -> bool:
        """Whether a discrete law's range has these values, at these positions of a sample."""
        within = (values >= 0) & (values < self.classes)
        if self.form:
            low, high = (gather(bound, shape, positions) for bound in (self.low, self.high))
            within = (values >= low) & (values <= high) & (np.abs(values) <= _LARGEST_INTEGER)
        return bool((within & (values == np.floor(values))).all())

    @cached_property
    def description(self) -> bytes:
        """What a checksum covers of p. No float is among it."""
        layout = f">BB{len(self.shape) + 1}Q"
        marks = {_MARKS.get(type(mapping), 0) for mapping in self.array_type.mappings}
        code = self.family + sum(marks)
        fixed = struct.pack(layout, code, len(self.shape), *self.shape, self.classes)
        return fixed + self.form.description if self.form else fixed

    @property
    def width(self) -> int:
        """The elements that the caller's sample has for each coordinate."""
        mappings = self.array_type.mappings
        return self.classes if mappings and isinstance(mappings[0], OneHot) else 1

    @cached_property
    def cumulative(self) -> Floats:
        weights = self.weights.reshape(-1, self.classes)
        if self.classes != 2:
            return np.cumsum(weights, axis=1)
        totals = weights.copy()  # NumPy is slow along so short an axis.
        totals[:, 1] += totals[:, 0]
        return totals

    def weight_rows(self, shape: Shape, positions: Ints) -> Ints:
        return rows_at(self.shape, shape, positions)

    def standard_bounds(self, shape: Shape, positions: Ints) -> tuple[Floats, Floats]:
        low, high = ((bound - self.loc) / self.scale for bound in (self.low, self.high))
        return gather(low, shape, positions), gather(high, shape, positions)

    def quantiles(self, u: Floats, complements: Floats, shape: Shape, positions: Ints) -> Floats:
        """Standard values, or classes, at these positions of a sample of this shape."""
        if self.classes:
            return quantiles.pick_classes(self.cumulative, self.weight_rows(shape, positions), u)
        if self.form:
            places = np.where(u <= complements, u, -complements)
            values = curve_of(self, shape, positions).quantiles(places)
            return np.floor(values) if self.discrete else values
        truncated = self.family == quantiles.TRUNCATED_NORMAL
        low, high = self.standard_bounds(shape, positions) if truncated else (u, u)
        return quantiles.quantiles(self.family, u, complements, low, high)

    def place(self, standard: Floats) -> np.ndarray[Any, Any]:
        """Apply location and scale, and round once to the sample's dtype."""
        with np.errstate(over="ignore"):
            values = self.scale * standard
            values += self.loc
            if self.bounded:
                values = np.clip(values, self.low, self.high)
            return np.asarray(values, self.array_type.dtype)

    def within(self, shape: Shape, index: tuple[int | slice, ...]) -> "Law":
        """The base at an index into a shape that it broadcasts to. What is shared stays shared."""

        def cut(values: np.ndarray[Any, Any], class_axes: int = 0) -> np.ndarray[Any, Any]:
            missing = len(shape) - values.ndim + class_axes
            own = tuple(
                entry if size > 1 else 0 if isinstance(entry, int) else slice(None)
                for entry, size in zip(index[missing:], values.shape, strict=False)
            )
            return np.asarray(values[own])

        parameters = {name: cut(getattr(self, name)) for name in ("loc", "scale", "low", "high")}
        for name in ("weights", "log_weights"):
            if self.classes and getattr(self, name) is not None:
                parameters[name] = cut(getattr(self, name), class_axes=1)
        form = self.form and self.form.mapped(partial(cut, class_axes=1))
        own_shape, unmapped = (
            cut(np.broadcast_to(0, self.shape)).shape,
            replace(self.array_type, mappings=()),
        )
        return replace(self, shape=own_shape, array_type=unmapped, form=form, **parameters)  # type: ignore[arg-type]

    def select(self, index: Any) -> "Law":
        """The law at a NumPy index into its own axes."""
        parameters = {
            name: np.asarray(np.broadcast_to(value, self.shape)[index])
            for name in ("loc", "scale", "low", "high")
            if (value := getattr(self, name)).ndim
        }
        weights = self.weights[index] if self.classes else self.weights
        if self.log_weights is not None:
            parameters["log_weights"] = self.log_weights[index]

        def chosen(values: Floats) -> Floats:
            if values.ndim == 1:
                return values
            return np.ascontiguousarray(
                np.broadcast_to(values, self.shape + values.shape[-1:])[index]
            )

        shape, form = (
            np.broadcast_to(0, self.shape)[index].shape,
            self.form and self.form.mapped(chosen),
        )
        return replace(self, shape=shape, weights=weights, form=form, **parameters)  # type: ignore[arg-type]

    def of_message(self, number: int) -> "Law":
        """The law at an index into its first axis, with its own covariance if it has one."""
        law, mappings = self.select(number), self.array_type.mappings
        if not (mappings and isinstance(mappings[0], Correlation)):
            return law
        mappings = (mappings[0].of_message(number), *mappings[1:])
        return replace(law, array_type=replace(law.array_type, mappings=mappings))


def joined_form(laws: Sequence[Law], shapes: Sequence[Shape]) -> Form | None:
    """The form of laws of one kind, each flattened from its shape, end to end."""

    def join(*arrays: Floats) -> Floats:
        if all(own.ndim == 1 and np.array_equal(own, arrays[0]) for own in arrays):
            return arrays[0]
        last, each = arrays[0].shape[-1:], zip(arrays, shapes, strict=True)
        return np.concatenate([np.broadcast_to(a, s + last).reshape(-1, *last) for a, s in each])

    forms = [law.form for law in laws if law.form]
    if not forms:
        return None
    return replace(forms[0], arrays=tuple(map(join, *(form.arrays for form in forms))))


def aligned(q: Law, p: Law) -> Law:
    """q as the law of what p's mappings are applied to."""
    mappings = p.array_type.mappings
    if q.array_type.mappings == mappings:
        return q
    broadcast_shape({"q": q.shape, "p": p.shape})
    if base := rebased(q.array_type.mappings, mappings):
        q = to_law(base, "q")
    return replace(q, array_type=replace(q.array_type, mappings=mappings))


def _formed(family: int, checked: Checked, mappings: Mappings) -> Law:
    form, shape, given, placement = checked
    array_type, rounding = ArrayType.of(given, mappings), max(map(rounding_of, given))
    if form.discrete and array_type.device is None:  # torch's counts are floats.
        array_type = replace(array_type, dtype=np.int64)
    return Law(
        family, shape, array_type, form=form, log_weights=None, rounding=rounding, **placement
    )


def to_law(distribution: object, name: str) -> Law:
    """Check a user's distribution; `name` is what errors call it."""
    given, mappings = adapt(distribution, name)
    if isinstance(given, families.Mixture | families.Noisy):
        family = MIXTURE if isinstance(given, families.Mixture) else NOISY
        return _formed(family, checked_mixture(given, name), mappings)
    if isinstance(given, families.StudentT):
        student = families.FromScipy(builtin("t"), {"df": given.df}, given.loc, given.scale)
        return _formed(STUDENT_T, checked_scipy(student, name), mappings)
    if isinstance(given, families.FromScipy):
        return _formed(FROM_SCIPY, checked_scipy(given, name), mappings)
    family = next(code for code, kind in enumerate(FAMILIES) if isinstance(given, kind))
    parameters = {own.name: getattr(given, own.name) for own in fields(FAMILIES[family])}
    array_type = ArrayType.of(parameters.values(), mappings)
    rounding = max(map(rounding_of, parameters.values()))
    if family in (quantiles.BERNOULLI, quantiles.CATEGORICAL):
        weights, log_weights = _weights(family, name, **parameters)
        if family == quantiles.CATEGORICAL:
            array_type = replace(array_type, dtype=np.int64)
        shape = weights.shape[:-1]
        return Law(
            family, shape, array_type, weights=weights, log_weights=log_weights, rounding=rounding
        )

    lazily = "low" not in parameters
    values = {key: to_floats(value, f"{name}.{key}", lazily) for key, value in parameters.items()}
    shape = broadcast_shape({f"{name}.{key}": value.shape for key, value in values.items()})
    for key, value in values.items():
        if family == quantiles.TRUNCATED_NORMAL and key in ("low", "high"):
            require_all(~np.isnan(value), value, f"{name}.{key}", "must be a number")
        elif key == "scale":
            require_positive(value, f"{name}.scale")
        else:
            require_all(np.isfinite(value), value, f"{name}.{key}", "must be finite")
    if "low" in values:
        values = _with_bounds(family, name, values)
    return Law(family, shape, array_type, form=None, log_weights=None, rounding=rounding, **values)


@np.errstate(over="ignore", invalid="ignore")
def _with_bounds(family: int, name: str, values: dict[str, Floats]) -> dict[str, Floats]:
    low, high = values["low"], values["high"]
    require_all(high > low, high, f"{name}.high", f"must exceed {name}.low")
    width = np.asarray(high - low)
    if family == quantiles.UNIFORM:
        require_all(np.isfinite(width), width, f"{name}.high - {name}.low", "must be finite")
        return values | {"loc": low, "scale": width}
    distance = np.maximum(low - values["loc"], values["loc"] - high) / values["scale"]
    label = f"the distance from {name}.loc to its bounds"
    require_all(distance <= _FARTHEST_BOUND, distance, label, "must be at most 35 scales")
    width = width / values["scale"]
    rule = "must be at least 1e-6 scales (below that, use a Uniform)"
    require_all(width >= _NARROWEST_BOUNDS, width, f"{name}.high - {name}.low", rule)
    return values


def _weights(family: int, name: str, probs: Any, logits: Any) -> tuple[Floats, Floats | None]:
    """The format's weights, and their true logs if one may have underflowed."""
    if (probs is None) == (logits is None):
        raise ArgumentError(f"{name} needs exactly one of probs and logits")
    label = f"{name}.probs" if logits is None else f"{name}.logits"
    values = to_floats(probs if logits is None else logits, label)
    broadcast_shape({label: values.shape})
    if family == quantiles.BERNOULLI:
        if logits is None:
            values = _probabilities(values, rounding_of(probs), label)
            return np.stack([1 - values, values], axis=-1), None
        require_all(~np.isnan(values), values, label, "must be a number")
        return _from_logs(np.stack([np.minimum(-values, 0), np.minimum(values, 0)], axis=-1))
    if values.ndim == 0 or values.shape[-1] == 0:
        raise ArgumentError(f"{label} needs a last axis with at least one class")

    if logits is None:
        weights = shares_of_the_largest(values, label)
        if weights.all() or np.count_nonzero(weights) == np.count_nonzero(values):
            return weights, None
        with np.errstate(divide="ignore"):
            return weights, np.log(values) - np.log(values.max(axis=-1, keepdims=True))
    top = values.max(axis=-1, keepdims=True)
    require_all(values < np.inf, values, label, "must be finite or -inf")
    require_all(top[..., 0] > -np.inf, top[..., 0], f"the largest of {label}", "must be finite")
    with np.errstate(over="ignore"):
        return _from_logs(values - top)


def _from_logs(logs: Floats) -> tuple[Floats, Floats | None]:
    weights = exp_each(logs.ravel()).reshape(logs.shape)
    return weights, None if weights.all() else logs


def _probabilities(values: Floats, rounding: float, label: str) -> Floats:
    """Clipped to [0, 1], if a sum or a difference left it by rounding alone."""
    if ((values >= 0) & (values <= 1)).all():
        return values
    good = (values >= -2 * rounding) & (values <= 1 + 2 * rounding)
    require_all(good, values, label, "must lie in [0, 1]")
    return np.clip(values, 0, 1)
