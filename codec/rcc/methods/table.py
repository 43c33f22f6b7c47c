"""The one table of methods. A method's place in it is its code in the format, so only append."""

from dataclasses import replace
from functools import partial

import numpy as np

from codec.distributions.law import Law
from codec.distributions.pair import has_rows
from codec.errors import UnsupportedError
from codec.rcc.methods import classes, dither, dyadic_slice, hybrid, index, polar, rank, trellis
from codec.rcc.planning.choice import FEWEST_UNRIVALLED, Chooser, is_unrivalled, left_out
from codec.rcc.planning.plans import (
    Job,
    Method,
    Offers,
    Plan,
    exact_method,
    is_normal,
    is_one_token,
)
from codec.util.types import Ints


def _is_normal(q: Law, p: Law) -> bool:
    return is_normal(q)


def _is_discrete(q: Law, p: Law) -> bool:
    return has_rows(q, p) and q.discrete


def _is_continuous(q: Law, p: Law) -> bool:
    return has_rows(q, p) and not q.discrete


def _has_few_classes(q: Law, p: Law) -> bool:
    return q.classes <= polar.MOST_CLASSES or not has_rows(q, p)


def _search(name: str, offers: Offers | None = None) -> Method:
    read = partial(index.RacePart.read, name)
    return Method(name, has_rows, None, index.plan, read, offers)


_ROWS = (
    _search("pfr", index.offers),
    Method("trellis", _is_normal, False, trellis.plan, trellis.TrellisPart.read, trellis.offers),
    Method("dither", _is_normal, False, dither.plan, dither.DitherPart.read),
    Method("hybrid", _is_continuous, False, hybrid.plan, hybrid.HybridPart.read),
    Method("class", _is_discrete, True, classes.plan, classes.ClassPart.read),
    Method("slice", _is_continuous, False, dyadic_slice.plan, dyadic_slice.SlicePart.read),
    _search("orc"),
    _search("mrc"),
    _search("rejection"),
    Method("rank", _is_discrete, True, rank.plan, rank.RankPart.read, rank.offers),
    Method("polar", _has_few_classes, None, polar.plan, polar.PolarPart.read, polar.offers),
)
METHODS = {method.name: method for method in _ROWS}
METHOD_CHOICES = ("auto", *METHODS)


def require_drift(name: str, q: Law, p: Law, drift: float) -> None:
    """A search's candidates are classes of p, which the least change of a logit can move."""
    if drift and p.discrete and not has_rows(q, p):
        raise UnsupportedError(f"no method keeps a {q.name} q with a {p.name} p under a drift")
    if drift and p.classes and name != "auto" and not METHODS[name].discrete:
        raise UnsupportedError(
            f'method "{name}" cannot promise the same classes under a drift of {drift:g}: '
            'use "auto", "rank" or "class"'
        )


def require_method(name: str, q: Law, p: Law) -> None:
    if name != "auto" and not METHODS[name].accepts(q, p):
        classes = f" of {p.classes} classes" if name == "polar" else ""
        raise UnsupportedError(
            f'method "{name}" does not support a {q.name} q with a {p.name} p{classes}: '
            f'use "auto" or "{exact_method(q, p)}"'
        )


def _cheapest_plans(job: Job, exact: Method, everything: Ints) -> list[Plan]:
    q, p = job.pair.q, job.pair.p
    if exact.name == "polar":
        return exact.plan(job, everything)
    if is_one_token(job.pair.size, q.classes, job.settings):
        return rank.plan(job, everything)
    rivals = [METHODS[name] for name in ("trellis", "rank") if METHODS[name].accepts(q, p)]
    if q.classes and job.settings.drift:
        return Chooser(job, exact, rivals).cheapest(everything)
    is_large = len(everything) >= FEWEST_UNRIVALLED and polar.may_be_polar(q, p, job.settings)
    plans = polar.plan(job, everything) if is_large else []
    if plans and is_unrivalled(job, plans[0], exact, rivals):
        rest = left_out(everything, [plans[0].positions])
        return plans + (Chooser(job, exact, rivals).cheapest(rest) if len(rest) else [])
    planned = replace(METHODS["polar"], offers=partial(polar.offers, of_all=plans))
    # The search comes last: it is the slowest to plan, so it should have the most to beat.
    others = [method for method in (planned, METHODS["pfr"]) if method.accepts(q, p)]
    return Chooser(job, exact, rivals + others).cheapest(everything)


def plans_for(job: Job) -> list[Plan]:
    """Plans that cover the job's coordinates between them."""
    everything, exact = np.arange(job.pair.size), METHODS[exact_method(job.pair.q, job.pair.p)]
    if job.settings.method == "auto":
        return _cheapest_plans(job, exact, everything)
    plans = METHODS[job.settings.method].plan(job, everything)
    rest = left_out(everything, [plan.positions for plan in plans])
    return plans + exact.plan(job, rest) if len(rest) else plans
