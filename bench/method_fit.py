"""Fits the tables of rcc/planning/fits.py and those that end rcc/polar/sizes.py, again.

Give the names of some parts to run only those. A model's numbers are fitted by least squares, a
threshold is tried at several values, and a bound is measured. The targets are made up and few, so
check a change with bench.estimates and bench.sizes.
"""

import itertools
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np
import torch
from scipy import optimize

import codec
from bench.measure import show
from bench.workloads import PRIOR
from codec import _search
from codec.distributions.law import to_law
from codec.distributions.pair import Pair
from codec.format.labels import label_bits
from codec.rcc.methods import index
from codec.rcc.methods.table import METHODS, plans_for
from codec.rcc.planning import fits, slack
from codec.rcc.planning.choice import Chooser, bits_by_stretches
from codec.rcc.planning.fits import BUNDLING, CHOICE, DITHER, HYBRID, RANK, SEARCH, SLICE
from codec.rcc.planning.plans import Job, allowed_error, exact_method
from codec.rcc.planning.prospects import likely_size
from codec.rcc.polar.sizes import STOPPING, TRIALS
from codec.rcc.search.races import Races
from codec.rcc.search.scanners import cpu_scanner
from codec.rcc.search.waves import start_search
from codec.rcc.settings import Settings
from codec.rcc.smooth import sizes as smooth
from codec.shared.elementary import LN2
from codec.shared.philox import Source

SEEDS, SLACK_BITS, SLACK_SHARE = 6, 4, 0.02  # An error of so much is a case's own noise.
WIDE, NEAR = (1 / 4, 1 / 2, 1, 2, 4), (0.8, 0.9, 1, 1.1, 1.2)  # Factors on a number in use.
RNG = np.random.default_rng(77)

Case = tuple[Any, Any]  # q and p.


def changed(table: Any, **numbers: float) -> Any:
    """A context in which the table has these numbers."""
    kind = type(table)
    return mock.patch(f"{kind.__module__}.{kind.__name__.upper()}", table._replace(**numbers))


def report(table: Any, name: str, value: float, detail: str = "") -> None:
    title = f"{type(table).__name__.upper()}.{name}"
    show(title, value, "", f"in use: {getattr(table, name):g}  {detail}")


def refit(table: Any, names: str, errors: Callable[[], Any]) -> None:
    """`errors` reads the table."""

    def errors_at(numbers: np.ndarray) -> np.ndarray:
        with changed(table, **dict(zip(names.split(), numbers, strict=True))):
            return np.asarray(errors())

    used = np.array([getattr(table, name) for name in names.split()], float)
    same_signs = np.where(used > 0, 0, -np.inf), np.where(used > 0, np.inf, 0)
    steps = {"x_scale": abs(used), "diff_step": 0.02, "max_nfev": 20}
    best = optimize.least_squares(errors_at, used, bounds=same_signs, **steps).x
    for name, value in zip(names.split(), best, strict=True):
        report(table, name, value)
    before, after = (np.sqrt(np.mean(errors_at(own) ** 2)) for own in (used, best))
    show("  the error", after, "", f"in use: {before:.3g}")


def sweep(table: Any, names: str, loss: Callable[[], float], factors: Any = WIDE) -> None:
    """Each number alone. A tie goes to the value in use."""
    for name in names.split():
        kind, losses = type(table).__annotations__[name], {}
        for factor in sorted(factors, key=lambda factor: factor != 1):
            with changed(table, **{name: (value := kind(getattr(table, name) * factor))}):
                losses[value] = loss()
        best = min(losses, key=losses.get)
        each = (f"{value:.3g}: {losses[value] / losses[best] - 1:.2%}" for value in sorted(losses))
        report(table, name, best, f"losses at {', '.join(each)}")


def job_of(q: Any, p: Any, **options: Any) -> Job:
    pair = Pair(to_law(q, "q"), to_law(p, "p"))
    return Job(pair, Source.of(0), Settings(**options), pair.size)


def real_sizes(q: Any, p: Any, seeds: int = SEEDS, **options: Any) -> np.ndarray:
    """Of a message's parts, for each seed."""
    reports = (
        codec.inspect_message(codec.encode_sample(q, p, seed, **options).data, p, seed).bits
        for seed in range(seeds)
    )
    outside = "layout", "framing", "checksum"
    return np.array([sum(own.values()) - sum(own[name] for name in outside) for own in reports])


def real_size(q: Any, p: Any, **options: Any) -> float:
    return real_sizes(q, p, **options).mean()


def planned(q: Any, p: Any, **options: Any) -> float:
    plans = plans_for(job := job_of(q, p, **options))
    members = [plan.positions for plan in plans]
    labels = label_bits(members, job.pair.shape) if len(plans) > 1 else 0
    return labels + sum(plan.bits for plan in plans)


def errors_of(
    cases: list[Case], model: Callable[..., float] = planned, **options: Any
) -> Callable[[], np.ndarray]:
    """Against real sizes, in slacks."""
    real = np.array([real_size(*case, **options) for case in cases])
    slacks = SLACK_BITS + SLACK_SHARE * real
    return lambda: ([model(*case, **options) for case in cases] - real) / slacks


def mean_size(
    cases: list[Case], size: Callable[..., float] = planned, **options: Any
) -> Callable[[], float]:
    """The geometric mean, so that each case counts alike."""
    return lambda: np.exp(np.mean(np.log([size(*case, **options) for case in cases])))


def tensors(q: codec.Normal) -> list[torch.Tensor]:
    return [torch.tensor(np.atleast_1d(own))[None] for own in (q.loc, q.scale)]


def normals(sizes: Iterable[int], spreads: Iterable[float], octaves: Iterable[float]) -> list[Case]:
    cases = []
    for size, spread, own in itertools.product(sizes, spreads, octaves):
        means, scales = RNG.normal(0, spread, size), 2 ** -RNG.uniform(0, own, size if own else 1)
        cases.append((codec.Normal(means, scales), PRIOR))
    return cases


def latents(scales: np.ndarray) -> Case:
    """A q whose mean over the data is p."""
    return codec.Normal(RNG.normal(0, np.sqrt(1 - scales**2)), scales), PRIOR


def classes(size: int, count: int, change: float) -> Case:
    logits, changes = RNG.normal(size=(2, size, count))
    return codec.Categorical(logits=logits + change * changes), codec.Categorical(logits=logits)


def other_families(sizes: Iterable[int]) -> Iterable[Case]:
    for size, spread in itertools.product(sizes, (0.3, 1)):
        means = RNG.normal(0, spread, size)
        yield codec.Laplace(means, 1 / (1 + spread)), codec.Laplace()
        yield codec.Uniform(means - 0.5 / spread, means + 0.5 / spread), codec.Logistic(0, 0.7)
        yield from (classes(size, count, 2 * spread) for count in (2, 16))


def dither() -> None:
    cases = normals((20, 2000), (0.03, 0.3, 3, 100), (0, 4))
    model = lambda q, p, method: smooth.dither_bits(*tensors(q)).item()  # noqa: E731
    names = "low_rate part_bits steps_per_octave"
    refit(DITHER, names, errors_of(cases, model, method="dither"))
    cases = normals((20, 50, 100, 200, 1000), (0.02, 0.2), (0.003, 0.01, 0.03, 0.1))
    for size, spread in itertools.product((100, 2000), (0.003, 0.01, 0.03)):
        octaves = np.where(RNG.random(size) < 0.9, spread, 3) * RNG.random(size)
        cases.append(latents(2**-octaves))
    sweep(DITHER, "fewest_for_fractions near_levels", mean_size(cases, method="dither"))


def hybrid() -> None:
    cases = [latents(2 ** -RNG.uniform(low, low + own, 100)) for low in (3, 8) for own in (1, 2, 6)]
    sweep(HYBRID, "bits_per_octave", mean_size(cases, real_size, method="hybrid"))


def slices() -> None:
    cases = []
    for q, p in normals((5, 500), (3, 100), (0, 4)):
        cases += [(codec.Laplace(q.loc, q.scale), p)]
        cases += [(codec.TruncatedNormal(q.loc, 2, q.loc - q.scale, q.loc + q.scale), p)]
    refit(SLICE, " ".join(SLICE._fields), errors_of(cases, method="slice"))


def searches() -> None:
    cases = normals((6, 24, 96), (0.2, 0.8), (0, 1, 4))
    refit(SEARCH, "index_offset_bits", errors_of(cases, method="pfr", effort=3))
    # These two only choose the cuts.
    cases += [latents(2 ** -RNG.uniform(0.3, own, n)) for own in (0.5, 2) for n in (30, 100, 1000)]
    sweep(SEARCH, "mrc_excess_bits", mean_size(cases, real_size, method="mrc", effort=2))
    sweep(
        SEARCH,
        "rejection_excess_bits",
        mean_size(cases[-6:], real_size, method="rejection", effort=2),
    )


def prospects() -> None:
    """What `auto` assumes of a search before it sizes the blocks."""

    def search(q: Any, p: Any, **options: Any) -> tuple[Job, Any]:
        job = job_of(q, p, **options)
        return job, next(index.offers(job, np.arange(job.pair.size), lambda *_: True))[0]

    def log_work_errors(job: Job, plan: Any) -> np.ndarray:
        totals = np.cumsum(np.insert(plan.profile[plan.blocks.order(job.source)], 0, 0, 0), 0)
        logs = _search.log_works(totals, plan.blocks.bounds, plan.goal, fits.SEARCH.normal_leniency)
        return logs - np.log(plan.races.work() / plan.races.widths)

    def excess(job: Job, plan: Any) -> float:
        budget = index.job_budget(job, plan.positions)
        return likely_size(job, plan.positions, budget, plan.goal.tolerance)[0] / plan.bits - 1

    cases = normals((50, 400), (0.1, 0.3), (0, 0.3))
    plans = [search(*case, tolerance=own) for case in cases for own in (None, 0.01)]
    refit(SEARCH, "normal_leniency", lambda: np.hstack([log_work_errors(*own) for own in plans]))
    # An estimate that is too high loses a good plan, and one too low only a little time.
    loss = lambda: sum(max(20 * excess(*own), -excess(*own)) for own in plans)  # noqa: E731
    sweep(SEARCH, "tail_relief", loss)
    plans = [search(*case) for case in other_families((30, 300))]
    nats = np.array([job.pair.divergences[plan.positions].sum() for job, plan in plans])
    bits, blocks = np.transpose([(plan.bits, plan.blocks.count) for _, plan in plans])
    report(SEARCH, "best_ratio", min(bits * LN2 / nats), "the least")
    report(SEARCH, "usual_block_nats", np.quantile(nats / blocks, 0.1), "the lowest tenth")


def timed_search(races: Races) -> tuple[float, float]:
    """The share of its work that is rescored, and the time for that over the time to scan it."""
    search, scan = start_search(replace(cpu_scanner(threads=1), wide_lookups=False), races)
    work, seconds = np.zeros(2), np.zeros(2)
    while len(spans := search.next_spans()):
        start, found = time.process_time(), scan(search.thresholds(), spans, 2**17)
        middle, _ = time.process_time(), search.rescore(found)
        seconds += middle - start, time.process_time() - middle
        widths = races.widths
        work += widths[spans[:, 0]] @ (spans[:, 2] - spans[:, 1]), widths[found[:, 0]].sum()
    return work[1] / work[0], seconds[1] / work[1] / (seconds[0] / work[0])


def rescoring() -> None:
    """These are ratios of times, so they differ from processor to processor."""
    means = RNG.normal(0, 0.1, 100)
    cases = [(codec.Logistic(means, scale), PRIOR) for scale in (0.45, 0.5, 0.55)]
    cases += [(codec.Laplace(means, scale), PRIOR) for scale in (0.6, 0.7)]
    cases += [classes(40, 2**bits, 0.5) for bits in range(8, 18)]
    with mock.patch.object(index, "budget_for", return_value=2**16):
        searches = [plans_for(job_of(*case, method="orc"))[0].races for case in cases]
    shares, costs = np.median([list(map(timed_search, searches)) for _ in range(3)], axis=0).T
    counts = [own.rows.records["classes"][0] for own in searches]
    names = "continuous_cost few_classes_cost cost_per_class many_classes_cost"
    refit(SEARCH, names, lambda: np.log(list(map(slack.rescoring_cost, counts)) / costs))

    def loss() -> float:
        pilots = [slack.contending_shares(own, own.work() / own.widths).mean() for own in searches]
        return np.mean(np.log((1 + pilots * costs) / (1 + shares * costs)) ** 2)

    sweep(SEARCH, "contending_share", loss)


def ranks() -> None:
    def model(q: Any, p: Any, method: str) -> float:
        each = job_of(q, p).pair.divergences / LN2
        return each.sum() + smooth.rank_excess_bits(torch.tensor(each)[None]).item()

    changes = 0.1, 0.3, 1, 2, 3
    cases = [classes(200, 2000, change) for change in changes]
    refit(RANK, "excess_bits pace", errors_of(cases, model, method="rank"))
    sizes = [real_sizes(*classes(50, 2000, change), 100, method="rank") for change in changes]
    report(RANK, "variance_per_coordinate", max(own.var() / 50 for own in sizes), "the most")
    report(RANK, "variance_per_bit", max(own.var() / own.mean() for own in sizes), "the most")


def choice() -> None:
    """By the sizes of finished plans, which the other parts hold to real ones."""

    def by_groups(q: Any, p: Any) -> float:
        job = job_of(q, p)
        return Chooser(job, METHODS["dither"], [METHODS["trellis"]]).price(np.arange(job.pair.size))

    shapes = itertools.product((4, 16, 64), (8, 32, 128), (0.3, 2, 8))
    cases = [latents(2 ** -RNG.uniform(0, own, (n, 1)).repeat(m, 1)) for n, m, own in shapes]
    names = "further_group_bits dithered_group_bits dither_excess_bits"
    sweep(CHOICE, names, mean_size(cases, by_groups))

    cases = []
    for size, needles, octaves in itertools.product((100, 2000), (1, 4, 20), (4, 8, 12, 20)):
        scales = 2 ** -RNG.uniform(0, np.where(np.arange(size) < needles, octaves, 1))
        q, p = latents(RNG.permutation(scales))
        cases += [(q, p), (codec.Laplace(q.loc, q.scale), codec.Laplace())]
    sweep(CHOICE, "needle_bits needles_part_bits", mean_size(cases, method="polar"))

    ratios = []
    cases = [latents(2 ** -RNG.uniform(0, own, 2**15)) for own in (0.03, 0.1, 0.3, 1, 4, 8)]
    for q, p in cases + [classes(2**15, count, own) for count in (4, 64) for own in (0.3, 2)]:
        job, everything = job_of(q, p), np.arange(2**15)
        exact = METHODS[exact_method(job.pair.q, job.pair.p)]
        rivals = [METHODS["rank" if job.pair.p.classes else "trellis"]]
        full = Chooser(job, exact, rivals).price(everything)
        ratios.append(bits_by_stretches(job, everything, exact, rivals) / full)
    report(CHOICE, "margin", max(ratios), "the most that stretches overstate")


def surrogates() -> None:
    def of_search(q: codec.Normal, p: codec.Normal) -> float:
        ratios = smooth.LogRatios.of_normals(*torch.broadcast_tensors(*tensors(q)))
        return codec.kl_bits(q, p) + smooth.search_excess_bits(ratios).item()

    names = "deviations index_bits even_cut_bits uneven_cut_bits header_bits"
    refit(SEARCH, names, errors_of(normals((6, 16, 40), (0.2, 0.6), (0, 1, 4)), of_search))

    def misfit(cases: list[Case]) -> Callable[[], float]:
        real = np.array([codec.estimate_bits(*case) for case in cases])

        def loss() -> float:
            torch.manual_seed(0)
            bits = [[codec.surrogate(*case)[1].item() for case in cases] for _ in range(SEEDS)]
            return np.mean(np.log(np.mean(bits, axis=0) / real) ** 2)

        return loss

    cases = []
    for size, outliers, mean in itertools.product((30, 300), (1, 4), (4, 5.5, 7, 9, 30)):
        q, p = latents(2 ** -RNG.uniform(0, 2, size))
        cases.append((codec.Normal(np.where(np.arange(size) < outliers, mean, q.loc), q.scale), p))
    sweep(CHOICE, "far_mean", loss := misfit(cases), NEAR)
    sweep(CHOICE, "outliers_part_bits", loss)
    shapes = itertools.product((codec.Laplace, codec.Logistic), (8, 32), np.arange(0.2, 0.6, 0.04))
    cases = [(family(RNG.normal(0, 0.5, size), scale), PRIOR) for family, size, scale in shapes]
    sweep(SEARCH, "narrow_deviation", misfit(cases), NEAR)


def polar_trials() -> None:
    """Trials take long, so the closed form should serve where it is within two of their errors."""
    cases = []
    for size, octaves in itertools.product((1000, 8000), (0.3, 1, 3, 8)):
        q, p = latents(2 ** -RNG.uniform(0, octaves, size))
        for wide in 1, 1.05, 1.15, 1.3:
            cases.append((codec.Normal(q.loc, np.where(np.arange(size) % 4, q.scale, wide)), p))
        for step, far in itertools.product((4000, 1000, 100), (3.5, 4.3, 5)):
            cases.append((codec.Normal(np.where(np.arange(size) % step, q.loc, far), q.scale), p))
    plans = [plans_for(job_of(*case, method="polar")) for case in cases]
    real = np.array([real_sizes(*case, 8 * SEEDS, method="polar") for case in cases])
    errors = [
        (planned(*case, method="polar") - bits) / allowed_error(bits)
        for case, bits in zip(cases, real.mean(axis=1), strict=True)
    ]

    def loss() -> float:
        return np.where([own[0].is_trusted() for own in plans], np.square(errors), 2**2).mean()

    sweep(TRIALS, "trusted_share wide_scale far_mean", loss, NEAR)
    sweep(TRIALS, "rare_share", loss)
    ratios = real.var(axis=1, ddof=1) / real.mean(axis=1)
    report(TRIALS, "variance_per_bit", np.quantile(ratios, 0.9), "the highest tenth")


def polar_stopping() -> None:
    cases = [latents(2 ** -RNG.uniform(0, own, size)) for own in (1, 6) for size in (100, 3000)]
    cases += other_families((100, 3000))
    loss = mean_size(cases, real_size, method="polar")
    sweep(STOPPING, " ".join(STOPPING._fields), loss)


def bundling() -> None:
    def leaves(count: int, size: int, octaves: float) -> Case:
        sizes, scales = RNG.integers(1, size, count), 2 ** -RNG.uniform(0, octaves, count)
        q = [
            codec.Normal(RNG.normal(0, RNG.uniform(), n), s)
            for n, s in zip(sizes, scales, strict=True)
        ]
        return dict(enumerate(q)), {n: codec.Normal(0 * own.loc, 1) for n, own in enumerate(q)}

    cases = [leaves(*own) for own in itertools.product((4, 30), (20, 200, 2000), (0, 1, 6))]
    sweep(BUNDLING, " ".join(BUNDLING._fields), mean_size(cases, real_size, seeds=2))


def main() -> None:
    models = dither, hybrid, slices, searches, ranks, surrogates
    parts = *models, prospects, rescoring, choice, polar_trials, polar_stopping, bundling
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        RNG.bit_generator.state = np.random.default_rng(77).bit_generator.state
        part()


if __name__ == "__main__":
    main()
