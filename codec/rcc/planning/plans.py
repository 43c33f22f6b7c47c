"""What the methods have in common.

A message is made of parts, each coding some of its coordinates by one method. A method first makes
a plan and prices it. The choice between plans must not look at any sample, or it would bias it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from codec.distributions.law import Law
from codec.distributions.moments import profile
from codec.distributions.pair import Pair, has_rows
from codec.format.payload import Reader, Writer
from codec.rcc.search.races import Races
from codec.rcc.settings import Progress, Settings
from codec.shared.philox import Source
from codec.shared.quantiles import NORMAL
from codec.util.types import Floats, Ints, Shape

# About a third of the 16 bits or 5% that an estimate may be off by.
_STANDARD_ERROR_BITS, _STANDARD_ERROR_SHARE = 6, 0.018


class Workers(NamedTuple):
    """For long work: how many threads may share it, and whom to tell how far it is."""

    threads: int = 1
    progress: Progress | None = None


@dataclass(frozen=True)
class Context:
    """What both ends know of a message before they come to its parts."""

    p: Law
    shape: Shape
    source: Source
    workers: Workers = field(default_factory=Workers)
    stand_in: bool = False  # Whether p is one, for a parser who has none.


@dataclass(frozen=True)
class Job:
    """A sample to plan. `whole_size` is that of the caller's array, if this is a piece of it."""

    pair: Pair
    source: Source
    settings: Settings
    whole_size: int

    @cached_property
    def profile(self) -> Floats:
        return profile(*self.pair.rows, self.settings.block_tolerance)

    def trial_source(self, number: int) -> Source:
        """Under another key than the sample's, so that an estimate says nothing of the sample."""
        return Source(~self.source.key ^ number, self.source.step)


class Outline(NamedTuple):
    """How a part is cut, for `inspect_message`."""

    blocks: int = 0
    rotation: str | None = None
    chunks: int = 0


class Part(Protocol):
    @property
    def method(self) -> str: ...

    @property
    def positions(self) -> Ints:
        """Flat positions in the sample, in rising order."""

    @property
    def outline(self) -> Outline: ...

    def write(self, writer: Writer) -> None: ...

    def values(self, context: Context) -> Floats:
        """The sample at `positions`, in p's standard units."""


class Bias(NamedTuple):
    """Bounds on total variation: for the worst block, and the sum over all blocks."""

    largest: float = 0.0
    total: float = 0.0

    def joined(self, other: "Bias") -> "Bias":
        return Bias(max(self.largest, other.largest), self.total + other.total)


class Plan(Protocol):
    @property
    def positions(self) -> Ints: ...

    @property
    def bits(self) -> float:
        """About the size to expect."""

    @property
    def bias(self) -> Bias: ...

    @property
    def races(self) -> Races | None: ...

    def expected_bits(self) -> float:
        """`bits`, or a closer figure that takes too long for a choice among plans."""

    def finish(self, winners: Ints, workers: Workers) -> Part:
        """Draw the sample, given the winners of `races`."""


class ExactPlan:
    """The base of plans that need no search."""

    bias = Bias()
    races = None
    bits: float

    def expected_bits(self) -> float:
        return self.bits


# (positions, bits): whether coding those positions in so many bits would beat the best so far.
CouldWin = Callable[[Ints, float], bool]
# Ways to code some of the positions, each a list of plans. It skips what could not win.
Offers = Callable[[Job, Ints, CouldWin], Iterator[list[Plan]]]


@dataclass(frozen=True)
class Method:
    """A row of the table of methods."""

    name: str
    accepts: Callable[[Law, Law], bool]  # Asked of q and p.
    discrete: bool | None  # Whether p must be; None if it may be either.
    # When the caller names it. It raises ToleranceError or leaves the rest to the exact method.
    plan: Callable[[Job, Ints], list[Plan]]
    read: Callable[[Reader, Context, Ints], Part]
    offers: Offers | None = None  # What it brings to `auto`.


def allowed_error(bits: float) -> float:
    """The standard error at which trials have estimated a size well enough."""
    return max(_STANDARD_ERROR_BITS, _STANDARD_ERROR_SHARE * bits)


def is_normal(q: Law) -> bool:
    return q.family == NORMAL and q.form is None


def exact_method(q: Law, p: Law) -> str:
    """The method that is exact for any pair of these families, however far apart."""
    if is_normal(q):
        return "dither"
    if not has_rows(q, p):
        return "polar"
    return "class" if q.classes else "slice"


def is_one_token(size: int, classes: int, settings: Settings) -> bool:
    """Whether `auto` takes `rank` unpriced. A rank is a search's index without the candidates that
    repeat a class, so it is the smaller, and in a stream its longer name is sent only once."""
    return settings.in_stream and settings.method == "auto" and size == 1 and classes > 0
