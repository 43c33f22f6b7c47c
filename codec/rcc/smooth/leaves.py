"""One pair's sample, and the size of the method that `auto` would take for it."""

import math
from typing import Any, NamedTuple

from torch import Tensor

from codec.distributions.adapters.adapt import adapt
from codec.distributions.arrays import broadcast_shape
from codec.distributions.differentiable import (
    Classes,
    Continuous,
    Scaled,
    Torchs,
    common_type,
    differentiable,
)
from codec.distributions.families import Laplace, Logistic, Normal, Uniform
from codec.distributions.mappings import apply, rebased, unexpanded
from codec.errors import ArgumentError, UnsupportedError
from codec.format.layouts import layout_bits
from codec.rcc.methods.polar import MOST_CLASSES
from codec.rcc.planning import fits
from codec.rcc.polar import sizes as polar
from codec.rcc.pricing import shape_bits
from codec.rcc.smooth import sizes
from codec.rcc.smooth.sizes import LogRatios
from codec.shared.elementary import LN2
from codec.util.types import Shape

_HEAVY_TAILS = Laplace, Logistic


class _Messages(NamedTuple):
    shape: Shape  # Of the whole sample.
    batch: bool

    def of(self, tensor: Tensor, class_axes: int = 0) -> Tensor:
        """With an axis for messages, and at least one more. What repeats is not filled in."""
        missing = len(self.shape) + class_axes - tensor.ndim + (not self.batch)
        tensor = tensor[(None,) * missing].unsqueeze(-1 - class_axes)
        return tensor.expand(self.shape[0] if self.batch else 1, *tensor.shape[1:])

    def filled(self, tensor: Tensor) -> Tensor:
        return self.of(tensor.expand(self.shape))


def _least(first: Tensor, *others: Tensor) -> Tensor:
    for other in others:
        first = first.where(~(other < first), other)
    return first


def _normal_bits(means: Tensor, scales: Tensor) -> Tensor:
    ratios = LogRatios.of_normals(means, scales)
    kl_bits, flat = ratios.means / LN2, scales.flatten(1)
    by_polar = sizes.polar_excess_bits(kl_bits, polar.SMOOTH)
    by_polar = by_polar.where(flat.amin(1) < flat.amax(1), math.inf)  # One scale takes the trellis.
    excess = _least(sizes.search_excess_bits(ratios), by_polar)
    return _least(sizes.quantised_bits(means, scales), kl_bits.sum(1) + excess)


def _normal_bits_with_outliers(means: Tensor, scales: Tensor) -> Tensor:
    bits, far = _normal_bits(means, scales), means.abs() > fits.CHOICE.far_mean
    if not far.any():
        return bits
    each = (1 + (means / scales) ** 2).log2() + 2 * math.log2(means[0].numel())
    apart = _normal_bits(means * ~far, scales) + (each * far).flatten(1).sum(1)
    return _least(bits, apart + fits.CHOICE.outliers_part_bits)


def _depths(q: Continuous, sample: Tensor, log_ratios: Tensor) -> Tensor:
    """For each coordinate, the KL in bits of a normal that would keep as many levels busy."""
    if isinstance(q, Scaled) and q.kind is Uniform:
        return log_ratios.relu() / LN2  # They hardly vary within q, so each is its own KL.
    sureness = (log_ratios / 2).tanh()
    nats = log_ratios * sureness  # About the same mean, but never negative.
    if isinstance(q, Scaled):  # A sample far out in a heavy tail is followed all the way.
        nats = nats + sureness**4 * (q.log_density(q.loc) - q.log_density(sample) - 1).relu()
    return nats / LN2


def _continuous_bits(q: Continuous, p: Continuous, sample: Tensor, messages: _Messages) -> Tensor:
    if isinstance(q, Scaled) and isinstance(p, Scaled):
        means = messages.filled((q.loc - p.loc) / p.deviation)
        scales = messages.of(unexpanded(q.deviation) / unexpanded(p.deviation))
        if q.kind is p.kind is Normal:
            return _normal_bits_with_outliers(means, scales)
    logs = q.log_density(sample) - p.log_density(sample)  # They stand for the KL.
    fit = polar.BOXED if isinstance(q, Scaled) and q.kind is Uniform else polar.SMOOTH
    excess = sizes.polar_excess_bits(messages.filled(_depths(q, sample, logs)).flatten(1), fit)
    logs = messages.filled(logs).flatten(1)
    if isinstance(q, Scaled) and isinstance(p, Scaled):
        # A search is taken to exceed the KL by as much as it would for normals of these spreads.
        by_search = sizes.search_excess_bits(LogRatios.of_normals(means, scales))
        if q.kind in _HEAVY_TAILS and p.kind not in _HEAVY_TAILS:
            narrow = scales.flatten(1).amax(1) < fits.SEARCH.narrow_deviation
            by_search = by_search.where(narrow, math.inf)
        excess = _least(excess, by_search)
    bits = logs.sum(1) / LN2 + excess
    if not (isinstance(q, Scaled) and q.kind is Normal):
        return bits
    if isinstance(p, Scaled):
        return _least(bits, sizes.quantised_bits(means, scales))
    quantised = sizes.quantised_bits(messages.filled(q.loc), messages.of(unexpanded(q.scale)))
    if not (quantised < bits).any():
        return bits
    # The trellis ignores p. But a p that could fit better must go on learning, or it never will.
    misfit = messages.filled(-p.log_density(sample.detach())).flatten(1).sum(1) / LN2
    return _least(bits, quantised + (misfit - misfit.detach()))


def _discrete_bits(q: Classes, p: Classes, messages: _Messages) -> Tensor:
    if (classes := q.log_shares.shape[-1]) != p.log_shares.shape[-1]:
        raise ArgumentError(f"q has {classes} classes, but p has {p.log_shares.shape[-1]}")
    log_q = messages.of(q.log_shares.expand(*messages.shape, classes), class_axes=1)
    ratios = LogRatios.of_classes(log_q, messages.of(p.log_shares, class_axes=1))
    kl_bits = ratios.means / LN2
    excess = _least(sizes.rank_excess_bits(kl_bits), sizes.search_excess_bits(ratios))
    if classes <= MOST_CLASSES:
        excess = _least(excess, sizes.polar_excess_bits(kl_bits, polar.fit_for(classes)))
    return kl_bits.sum(1) + excess


def sample_and_bits(given_q: Any, given_p: Any, batch: bool) -> tuple[Tensor, Tensor]:
    """The bits are those of each message's layout and body."""
    (q_base, q_mappings), (p_base, p_mappings) = adapt(given_q, "q"), adapt(given_p, "p")
    like = common_type(q_base, p_base, given_q, given_p)
    q, p = differentiable(q_base, given_q, "q", like), differentiable(p_base, given_p, "p", like)
    if isinstance(q, Classes) != isinstance(p, Classes):
        raise UnsupportedError("q and p must both be continuous, or both discrete")
    if q_mappings and Torchs in (type(q), type(p)):
        raise UnsupportedError("surrogate takes no transform of these families: give their bases")
    messages = _Messages(shape := broadcast_shape({"q": q.shape, "p": p.shape}), batch)
    if batch and not shape:
        raise ArgumentError("with batch=True, q needs a first axis that runs over the messages")
    sample = q.sample(shape)
    if base := rebased(q_mappings, p_mappings):
        q = Scaled(Normal, base.loc.to(like), base.scale.to(like))
    if math.prod(shape) == 0:
        bits = like.new_zeros(shape[0] if batch else 1)
    elif isinstance(q, Classes) or isinstance(p, Classes):
        bits = _discrete_bits(q, p, messages)  # type: ignore[arg-type]
    else:
        bits = _continuous_bits(q, p, sample, messages)
    own_p_shape = p.shape[batch:] if len(p.shape) == len(shape) else p.shape
    layout = shape_bits(shape[batch:], own_p_shape) + layout_bits(1)
    return sample if isinstance(q, Classes) else apply(q_mappings, sample), bits + layout
