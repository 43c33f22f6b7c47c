"""From `torch.distributions` and frozen `scipy.stats` objects to this package's families."""

import sys
from typing import Any

import numpy as np

from codec.distributions.families import (
    Bernoulli,
    Categorical,
    Family,
    Laplace,
    Logistic,
    Normal,
    TruncatedNormal,
    Uniform,
)
from codec.errors import UnsupportedError


def adapt(distribution: object, name: str) -> Family:
    if isinstance(distribution, Family):
        return distribution
    # Whoever holds an object of either library has imported it.
    torch, stats = sys.modules.get("torch"), sys.modules.get("scipy.stats")
    family = None
    if torch and isinstance(distribution, torch.distributions.Distribution):
        while isinstance(distribution, torch.distributions.Independent):
            distribution = distribution.base_dist
        family = _from_torch(distribution, torch.distributions)
    elif stats:
        family = _from_scipy(distribution, stats)
    if family is None:
        kind = getattr(getattr(distribution, "dist", None), "name", type(distribution).__name__)
        raise UnsupportedError(
            f"{name} is a {kind}, but must be a Normal, Uniform, Laplace, Logistic, "
            "TruncatedNormal, Bernoulli or Categorical from codec, torch or (frozen) SciPy"
        )
    return family


def _from_torch(given: Any, torch: Any) -> Family | None:
    if isinstance(given, torch.Normal):
        return Normal(given.loc, given.scale)
    if isinstance(given, torch.Laplace):
        return Laplace(given.loc, given.scale)
    if isinstance(given, torch.Uniform):
        return Uniform(given.low, given.high)
    if isinstance(given, torch.Bernoulli | torch.Categorical):
        family = Bernoulli if isinstance(given, torch.Bernoulli) else Categorical
        # torch derives one form from the other on the device; the one it was given is exact.
        if vars(given).get("logits") is given._param:
            return family(logits=given.logits)
        return family(probs=given.probs)
    if isinstance(given, torch.TransformedDistribution) and len(given.transforms) == 2:
        # torch has no logistic class; its manual builds one from these three pieces.
        base, (logit, affine) = given.base_dist, given.transforms
        if (
            isinstance(base, torch.Uniform)
            and bool(((base.low == 0) & (base.high == 1)).all())
            and isinstance(logit.inv, torch.SigmoidTransform)
            and isinstance(affine, torch.AffineTransform)
        ):
            return Logistic(base.low + affine.loc, abs(affine.scale))
    return None


def _from_scipy(given: Any, stats: Any) -> Family | None:
    if isinstance(given, stats.rv_discrete) and hasattr(given, "pk"):
        given = given.freeze()
    kind: Any = getattr(given, "dist", None)
    if not isinstance(kind, stats.rv_continuous | stats.rv_discrete):
        return None
    names = [*(kind.shapes or "").replace(",", " ").split(), "loc", "scale"]
    values = {"loc": 0, "scale": 1} | dict(zip(names, given.args, strict=False)) | given.kwds
    values = {key: np.asarray(v) if isinstance(v, list | tuple) else v for key, v in values.items()}
    loc, scale = values["loc"], values["scale"]
    if hasattr(kind, "pk"):
        numbered = np.array_equal(kind.xk + loc, np.arange(len(kind.pk)))
        return Categorical(kind.pk) if numbered else None
    match kind.name:
        case "norm":
            return Normal(loc, scale)
        case "laplace":
            return Laplace(loc, scale)
        case "logistic":
            return Logistic(loc, scale)
        case "uniform":
            return Uniform(loc, loc + scale)
        case "truncnorm":
            return TruncatedNormal(loc, scale, loc + scale * values["a"], loc + scale * values["b"])
        case "bernoulli" if not np.any(loc):
            return Bernoulli(values["p"])
    return None
