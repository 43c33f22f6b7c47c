"""The choice among plans: `auto` prices what each method offers, and keeps the cheapest.

An offer may cover only some coordinates. Those that it leaves go to the methods before it in the
list, and the first method takes anything. So the polar method can take most of a sample, the
trellis a group of needles, and dither a last outlier.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from codec.distributions.pair import Pair
from codec.format.labels import label_bits
from codec.rcc.planning import fits
from codec.rcc.planning.plans import ExactPlan, Job, Method, Plan, is_normal
from codec.rcc.trellis import sizes as trellis_sizes
from codec.util.types import Ints

# An exact plan wins a near tie: it is far faster, and unbiased.
_SEARCH_HANDICAP = 1.01
_METHOD_CODE_BITS = 3  # About what the layout spends on each part.
# A large sample's rivals are first estimated on a few stretches, which are at most a quarter of it.
_STRETCHES, _STRETCH = 16, 256
FEWEST_UNRIVALLED = 4 * _STRETCHES * _STRETCH


class _Cover(NamedTuple):
    price: float
    plans: list[Plan]


def left_out(positions: Ints, taken: Sequence[Ints]) -> Ints:
    if sum(map(len, taken)) == len(positions):
        return positions[:0]
    free = np.ones(positions[-1] + 1, bool)
    for own in taken:
        free[own] = False
    return positions[free[positions]]


class Chooser:
    def __init__(
        self, job: Job, exact: Method, others: Sequence[Method], among: Ints | None = None
    ) -> None:
        """Labels are priced as if the positions `among` were the whole sample."""
        self._job, self._exact, self._among = job, exact, among
        self._offers = [method.offers for method in others if method.offers]
        self._known: dict[tuple[bytes, int], _Cover] = {}

    def cheapest(self, positions: Ints) -> list[Plan]:
        return self._cover(positions, len(self._offers)).plans

    def price(self, positions: Ints) -> float:
        return self._cover(positions, len(self._offers)).price

    def _cover(self, positions: Ints, methods: int) -> _Cover:
        """The cheapest plans for all of `positions`, from the first so many methods."""
        plans = self._exact.plan(self._job, positions)
        best = _Cover(self._price(plans), plans)

        def could_win(earlier: int, taken: Ints, bits: float) -> bool:
            bits *= _SEARCH_HANDICAP
            if bits >= best.price:
                return False
            rest = self._rest(positions, [taken], earlier)
            room = best.price - bits - sum(map(self._bits_of, rest))
            return room > 0 and room > self._label_bits([taken, *(plan.positions for plan in rest)])

        for earlier, offers in enumerate(self._offers[:methods]):
            for offer in offers(self._job, positions, partial(could_win, earlier)):
                if sum(map(self._bits_of, offer)) < best.price:
                    plans = offer + self._rest(positions, [p.positions for p in offer], earlier)
                    if (price := self._price(plans)) < best.price:
                        best = _Cover(price, plans)
        return best

    def _rest(self, positions: Ints, taken: Sequence[Ints], methods: int) -> list[Plan]:
        if len(rest := left_out(positions, taken)) == 0:
            return []
        if (key := (rest.tobytes(), methods)) not in self._known:
            self._known[key] = self._cover(rest, methods)
        return self._known[key].plans

    def _price(self, plans: list[Plan]) -> float:
        return sum(map(self._bits_of, plans)) + self._label_bits([plan.positions for plan in plans])

    def _label_bits(self, members: list[Ints]) -> float:
        """What it costs to say which part has each coordinate, beyond doing so for their union."""
        if len(members) == 1:
            return 0.0
        shape = self._job.pair.shape
        if (among := self._among) is not None:
            shape, members = among.shape, [np.searchsorted(among, own) for own in members]
        if len(others := left_out(np.arange(math.prod(shape)), members)) == 0:
            return label_bits(members, shape)
        whole = label_bits([*members, others], shape)
        return whole - label_bits([np.concatenate(members), others], shape)

    def _bits_of(self, plan: Plan) -> float:
        handicap = 1 if isinstance(plan, ExactPlan) else _SEARCH_HANDICAP
        return plan.bits * handicap + self._job.settings.header_price(_METHOD_CODE_BITS)


def scales_repeat(pair: Pair) -> bool:
    """Whether they do along an axis, which neither a few stretches nor a flat copy would show."""
    scales = pair.scale.reshape(pair.shape)
    axes = (axis for axis, length in enumerate(pair.shape) if 1 < length < pair.size)
    return any(np.array_equal(scales.take(0, axis), scales.take(-1, axis)) for axis in axes)


def bits_by_stretches(job: Job, positions: Ints, exact: Method, rivals: Sequence[Method]) -> float:
    starts = np.linspace(0, len(positions) - _STRETCH, _STRETCHES).astype(np.int64)
    few = positions[(starts[:, None] + np.arange(_STRETCH)).ravel()]
    # A part's fixed bits come once. At a low rate they are most of what the stretches take.
    fixed = trellis_sizes.EXPECTED.group_bits
    return fixed + (Chooser(job, exact, rivals, few).price(few) - fixed) * len(positions) / len(few)


def is_unrivalled(job: Job, plan: Plan, exact: Method, rivals: Sequence[Method]) -> bool:
    """Whether others would surely lose to `plan`. To plan them in full takes as long as it does."""
    if len(plan.positions) < FEWEST_UNRIVALLED:
        return False
    if is_normal(job.pair.q) and scales_repeat(job.pair):
        return False
    return bits_by_stretches(job, plan.positions, exact, rivals) > fits.CHOICE.margin * plan.bits
