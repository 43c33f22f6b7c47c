"""Distributions on torch tensors that keep their gradients, for `surrogate`. This imports torch."""

import math
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from codec.distributions import families
from codec.distributions.arrays import broadcast_shape, to_floats
from codec.distributions.families import Laplace, Logistic, Normal, StudentT, Uniform
from codec.errors import ArgumentError, UnsupportedError
from codec.shared.elementary import LN2
from codec.util.types import Shape

# Of each family's standard value. A uniform's is taken to lie between -1/2 and 1/2.
_DEVIATIONS: dict[Any, float] = {
    Normal: 1.0,
    Laplace: 2**0.5,
    Logistic: math.pi / 3**0.5,
    Uniform: 12**-0.5,
}
_TINY = 1e-30


class Scaled(NamedTuple):
    """loc + scale * (a standard value of `kind`)."""

    kind: type
    loc: Tensor
    scale: Tensor

    @property
    def shape(self) -> Shape:
        return np.broadcast_shapes(self.loc.shape, self.scale.shape)

    @property
    def deviation(self) -> Tensor:
        return self.scale * _DEVIATIONS[self.kind]

    def sample(self, shape: Shape) -> Tensor:
        noise = self.loc.new_empty(shape)
        if self.kind is Normal:
            noise.normal_()
        elif self.kind is Uniform:
            noise.uniform_(-0.5, 0.5)
        else:
            first, second = self.loc.new_empty((2, *shape)).exponential_()
            noise = first - second if self.kind is Laplace else (first / second).log()
        return self.loc + self.scale * noise

    def log_density(self, values: Tensor) -> Tensor:
        """A uniform's is that within its bounds."""
        x = (values - self.loc) / self.scale
        if self.kind is Normal:
            standard = -(x**2 + math.log(2 * math.pi)) / 2
        elif self.kind is Logistic:
            standard = -x - 2 * functional.softplus(-x)
        else:
            standard = -x.abs() - LN2 if self.kind is Laplace else torch.zeros_like(x)
        return standard - self.scale.log()

    def _standard_log_cdf(self, x: Tensor) -> Tensor:
        if self.kind is Laplace:
            return torch.where(x < 0, x - LN2, (-(-x.relu()).exp() / 2).log1p())
        logs: Tensor = (torch.special.log_ndtr if self.kind is Normal else functional.logsigmoid)(x)
        return logs

    def cdf(self, values: Tensor) -> Tensor:
        return self._standard_log_cdf((values - self.loc) / self.scale).exp()

    def log_mass(self, values: Tensor, width: Tensor) -> Tensor:
        """Of the interval around each value. It is mirrored into the lower tail, for precision."""
        x, half = -(values - self.loc).abs() / self.scale, width / 2 / self.scale
        upper, lower = self._standard_log_cdf(x + half), self._standard_log_cdf(x - half)
        return upper + (-(lower - upper).expm1()).clamp(min=_TINY).log()


class Mixed(NamedTuple):
    """The last axis of both runs over the components."""

    log_weights: Tensor
    components: Scaled

    @property
    def shape(self) -> Shape:
        return np.broadcast_shapes(self.log_weights.shape, self.components.shape)[:-1]

    def sample(self, shape: Shape) -> Tensor:
        """Its gradient is that of the quantile at a fixed cdf, which reaches the weights too."""
        with torch.no_grad():
            count = self.log_weights.shape[-1]
            draws = self.components.sample((*shape, count))
            values = draws.gather(-1, _drawn_classes(self.log_weights.expand(draws.shape)))[..., 0]
            slopes = self.log_density(values).exp().clamp(min=_TINY)
        cdf = (self.log_weights.exp() * self.components.cdf(values[..., None])).sum(-1)
        return values - (cdf - cdf.detach()) / slopes

    def log_density(self, values: Tensor) -> Tensor:
        return (self.log_weights + self.components.log_density(values[..., None])).logsumexp(-1)

    def log_mass(self, values: Tensor, width: Tensor) -> Tensor:
        masses = self.components.log_mass(values[..., None], width[..., None])
        return (self.log_weights + masses).logsumexp(-1)


class WithNoise(NamedTuple):
    base: Scaled | Mixed
    width: Tensor

    @property
    def shape(self) -> Shape:
        return broadcast_shape({"the base": self.base.shape, "the width": tuple(self.width.shape)})

    def sample(self, shape: Shape) -> Tensor:
        return self.base.sample(shape) + self.width * self.width.new_empty(shape).uniform_(
            -0.5, 0.5
        )

    def log_density(self, values: Tensor) -> Tensor:
        return self.base.log_mass(values, self.width) - self.width.log()


class Torchs(NamedTuple):
    """One of torch's own distributions of single numbers."""

    given: Any

    @property
    def shape(self) -> Shape:
        return tuple(self.given.batch_shape)

    def sample(self, shape: Shape) -> Tensor:
        values: Tensor = self.given.expand(shape).rsample()
        return values

    def log_density(self, values: Tensor) -> Tensor:
        logs: Tensor = self.given.log_prob(values)
        return logs


class Classes(NamedTuple):
    """The last axis runs over the classes. A `binary` sample is 0 or 1, and others are one-hot."""

    log_shares: Tensor
    binary: bool

    @property
    def shape(self) -> Shape:
        return tuple(self.log_shares.shape[:-1])

    def sample(self, shape: Shape) -> Tensor:
        """Straight through: it has a drawn value, and the gradient of the probabilities."""
        shares = self.log_shares.exp().expand((*shape, -1))
        drawn = torch.zeros_like(shares).scatter_(-1, _drawn_classes(shares.detach().log()), 1)
        one_hot = drawn + (shares - shares.detach())
        return one_hot[..., 1] if self.binary else one_hot


Continuous = Scaled | Mixed | WithNoise | Torchs


def _drawn_classes(log_shares: Tensor) -> Tensor:
    times = torch.empty(log_shares.shape).to(log_shares).exponential_()
    return (log_shares - times.log()).argmax(-1, keepdim=True)


def _tensors_in(given: Any) -> list[Tensor]:
    if isinstance(given, Tensor):
        return [given] * given.is_floating_point()
    nested = isinstance(given, families.Family | torch.distributions.Distribution)
    return [own for value in vars(given).values() for own in _tensors_in(value)] if nested else []


def common_type(*given: Any) -> Tensor:
    """An empty tensor on their device, in their widest dtype: like a sample, float32 or more."""
    tensors = [own for each in given for own in _tensors_in(each)]
    wide = any(own.dtype == torch.float64 for own in tensors)
    device = tensors[0].device if tensors else None
    return torch.empty(0, dtype=torch.float64 if wide else torch.float32, device=device)


class _Reader(NamedTuple):
    """Reads a family's parameters as tensors of `like`'s type. `name` is what errors call it."""

    name: str
    like: Tensor

    def tensor(self, given: Any, field: str) -> Tensor:
        if isinstance(value := getattr(given, field), Tensor):
            return value.to(self.like)
        return self.like.new_tensor(to_floats(value, f"{self.name}.{field}"))

    def positive(self, values: Tensor, what: str) -> Tensor:
        if (values <= 0).any():
            raise ArgumentError(
                f"{self.name}'s {what} must be positive, but is as low as {values.min():g}"
            )
        return values

    def log_shares(self, weights: Tensor) -> Tensor:
        """A weight of 0 gets a finite log, so that its gradient is finite too."""
        if weights.ndim == 0 or (weights < 0).any() or (weights.sum(-1) <= 0).any():
            raise ArgumentError(f"{self.name}'s weights need a last axis, and must be 0 or more")
        return (weights / weights.sum(-1, keepdim=True)).clamp(min=_TINY).log()

    def scaled(self, given: Any) -> Scaled:
        if (kind := next((kind for kind in _DEVIATIONS if isinstance(given, kind)), None)) is None:
            raise self.refusal(given)
        loc, scale = (self.tensor(given, field.name) for field in fields(kind))
        broadcast_shape(
            {f"{self.name}'s first parameter": tuple(loc.shape), "its second": tuple(scale.shape)}
        )
        if kind is Uniform:
            loc, scale = (loc + scale) / 2, scale - loc
        return Scaled(kind, loc, self.positive(scale, "scale"))

    def unbounded(self, given: Any) -> Scaled | Mixed:
        if isinstance(given, families.Mixture):
            weights = self.log_shares(self.tensor(given, "weights"))
            if isinstance(components := self.unbounded(given.components), Scaled):
                shapes = {"its weights": tuple(weights.shape), "its components": components.shape}
                count = broadcast_shape(shapes)[-1]
                return Mixed(weights.expand(*weights.shape[:-1], count).log_softmax(-1), components)
        elif not isinstance(given, Uniform):
            return self.scaled(given)
        raise self.refusal(given)

    def classes(self, given: families.Bernoulli | families.Categorical) -> Classes:
        if (given.probs is None) == (given.logits is None):
            raise ArgumentError(f"{self.name} needs exactly one of probs and logits")
        binary = isinstance(given, families.Bernoulli)
        if given.logits is None:
            probs = self.tensor(given, "probs")
            shares = torch.stack([1 - probs, probs], -1) if binary else probs
            return Classes(self.log_shares(shares), binary)
        logits = self.tensor(given, "logits")
        if binary:
            logs = functional.logsigmoid(torch.stack([-logits, logits], -1))
        else:
            logs = logits.log_softmax(-1)
        return Classes(logs.nan_to_num(math.nan, neginf=math.log(_TINY)), binary)

    def refusal(self, given: Any) -> UnsupportedError:
        return UnsupportedError(
            f"{self.name} is made of a {type(given).__name__}, which surrogate does not take "
            "there: train on torch's kl_divergence, and see the size with estimate_bits"
        )


def differentiable(base: Any, original: Any, name: str, like: Tensor) -> Continuous | Classes:
    """`base` is the family that the caller's `original` was adapted to."""
    reader = _Reader(name, like)
    if isinstance(base, families.Bernoulli | families.Categorical):
        return reader.classes(base)
    if isinstance(base, families.Noisy):
        width = reader.positive(reader.tensor(base, "width"), "width")
        return WithNoise(reader.unbounded(base.base), width)
    if isinstance(base, StudentT):
        df, scale = (reader.positive(reader.tensor(base, own), own) for own in ("df", "scale"))
        return Torchs(torch.distributions.StudentT(df, reader.tensor(base, "loc"), scale))
    if isinstance(base, Uniform) and name == "q":
        return reader.scaled(base)
    if isinstance(base, (families.Mixture, *_DEVIATIONS)):
        return reader.unbounded(base)
    while isinstance(original, torch.distributions.Independent):
        original = original.base_dist
    if isinstance(original, torch.distributions.Distribution) and original.has_rsample:
        return Torchs(original)
    raise reader.refusal(original)
