"""KL(q||p) of each coordinate, in nats: by a closed form, a sum or a quadrature."""

import math
from typing import TYPE_CHECKING

import numpy as np

from codec.distributions import quadrature
from codec.distributions.curves import LOG_AREAS, STANDARD_NORMAL, Curves, curve_of
from codec.distributions.mixtures import VARIANCES
from codec.shared.quantiles import LAPLACE, LOGISTIC, NORMAL, TRUNCATED_NORMAL, UNIFORM
from codec.util.types import Floats, Ints

if TYPE_CHECKING:
    from codec.distributions.pair import Pair

# Of each standard form.
_ENTROPIES = {NORMAL: LOG_AREAS[NORMAL] + 0.5, UNIFORM: 0, LAPLACE: math.log(2) + 1, LOGISTIC: 2}
_VARIANCES = VARIANCES | {UNIFORM: 1 / 12}
_CLOSED_PRIORS = (NORMAL, UNIFORM, LAPLACE, TRUNCATED_NORMAL)

_AT_ONCE = 2**12  # Coordinates, so that a quadrature's arrays stay in the cache.
_SUMMED_PLACES = np.array([[2.0**-36], [-(2.0**-36)]])  # The ends of a sum over integers.
_MOST_TERMS = 2**8
_LEAST_DIVISOR = 1e-300  # Weights are at most 1, so their ratio stays finite.


def of_normals(means: Floats, scales: Floats) -> Floats:
    excess, total = scales - 1, means * means
    # In place, since fresh memory for a large message costs more than the arithmetic.
    total *= 0.5
    total += np.maximum(excess - np.log(scales), 0) + 0.5 * excess**2
    return total


def _finite_logs(weights: Floats, true_logs: Floats | None = None) -> Floats:
    """The logs of weights, with 0 for an impossible class, so that its share of a sum is 0."""
    if true_logs is not None:
        return np.where(true_logs > -np.inf, true_logs, 0)
    return np.log(weights if weights.min(initial=1) > 0 else np.where(weights > 0, weights, 1))


def _total(weights: Floats, factors: Floats | None = None) -> Floats:
    """Along the classes. NumPy is slow along an axis of two."""
    if weights.shape[-1] == 2:
        terms = weights if factors is None else weights * factors
        return terms[..., 0] + terms[..., 1]
    if factors is None:
        return np.asarray(weights.sum(axis=-1))
    return np.asarray(np.einsum("...c,...c->...", weights, factors))


def of_tables(q: Floats, p: Floats, true_log_p: Floats | None) -> Floats:
    """From weights, in the shape that they broadcast to."""
    if q.shape == p.shape and p.min(initial=1) > _LEAST_DIVISOR:  # One logarithm serves for two.
        nats = _total(q, _finite_logs(q / p))
    else:
        nats = _total(q, _finite_logs(q)) - _total(q, _finite_logs(p, true_log_p))
    q_total = _total(q)
    return np.asarray(np.maximum(nats / q_total + np.log(_total(p) / q_total), 0))


def _mean_overshoot(family: int, distances: Floats) -> Floats:
    """E max(x - distance, 0), for a standard x less its mean."""
    if family == UNIFORM:
        return np.asarray(np.maximum(0.5 - distances, 0) ** 2 / 2)
    if family == NORMAL:
        densities = np.exp(-0.5 * distances**2 - LOG_AREAS[NORMAL])
        return np.asarray(densities - distances * STANDARD_NORMAL.tails(-distances, distances))
    return np.exp(-distances) / 2 if family == LAPLACE else np.log1p(np.exp(-distances))


def _closed_form(pair: "Pair") -> Floats:
    """The mean of -log p, less q's entropy."""
    q, p, scales = pair.q.family, pair.p.family, pair.scale
    centres = pair.mean + scales / 2 if q == UNIFORM else pair.mean
    areas = curve_of(pair.p, pair.shape, np.arange(pair.size)).log_areas()
    nats = areas - _ENTROPIES[q] - np.log(scales)
    if p == LAPLACE:
        nats += np.abs(centres) + 2 * scales * _mean_overshoot(q, np.abs(centres) / scales)
    elif p != UNIFORM:
        nats += (centres**2 + _VARIANCES[q] * scales**2) / 2
    return np.asarray(nats)


@np.errstate(invalid="ignore")
def _of_integers(pair: "Pair", positions: Ints) -> Floats:
    """A sum, unless q has so many values that it is as good as continuous."""
    q = curve_of(pair.q, pair.shape, positions)
    firsts, lasts = np.floor(q.quantiles(_SUMMED_PLACES.repeat(len(positions), 1)))
    summed = lasts - firsts < _MOST_TERMS
    counts = np.where(summed, lasts - firsts + 1, 0).astype(np.int64)
    owners = np.arange(len(positions)).repeat(counts)
    values = (firsts - (np.cumsum(counts) - counts))[owners] + np.arange(len(owners))
    nats = np.zeros(len(positions))
    if len(values):
        log_q, log_p = (own.log_densities(values) for own in Curves.of(pair, positions[owners]))
        terms = np.where(log_q > -np.inf, np.exp(log_q) * (log_q - log_p), 0)
        nats = np.asarray(np.bincount(owners, terms, len(positions)))
    if not summed.all():
        nats[~summed] = quadrature.mean_log_ratios(pair, positions[~summed])
    return nats


def of_curves(pair: "Pair") -> Floats:
    """For any pair but tables of weights. It is inf or NaN where q's tails are too heavy for p."""
    if pair.q.family in _ENTROPIES and pair.p.family in _CLOSED_PRIORS:
        return np.maximum(_closed_form(pair), 0)
    of_some = _of_integers if pair.p.discrete else quadrature.mean_log_ratios
    nats = np.empty(pair.size)
    for start in range(0, pair.size, _AT_ONCE):
        positions = np.arange(start, min(start + _AT_ONCE, pair.size))
        nats[positions] = of_some(pair, positions)
    return np.maximum(nats, 0)
