"""The fitted numbers of dither, hybrid coding, slices, searches, ranks and the choice among them.

`python -m bench.method_fit` fits them again. The trellis and the polar method have theirs in their
own `sizes.py`. No number here is part of a format, or loosens a bound on bias.
"""

from typing import Any, NamedTuple

from codec.shared.elementary import LN2


class Dither(NamedTuple):
    # A coordinate whose point has r times the error's scale takes low_rate * r bits where r is
    # small, and log2(high_ratio * r) where it is large.
    low_rate: float = 1.04
    high_ratio: float = 1.435  # Not fitted: sqrt(2 pi e) over the typical step.
    part_bits: float = 20
    # A scale takes about log2(this * the octaves of their spread * the coordinates that share it).
    steps_per_octave: float = 8
    # With fewer coordinates to a level, its fraction costs more than it can save.
    fewest_for_fractions: int = 64
    near_levels: float = 0.5  # Scales within so many levels of the usual one may share its level.

    def cells_squared(self, ratios: Any) -> Any:
        """4 to a coordinate's bits, by a curve that joins the two ends. It takes torch too."""
        return 1 + 2 * LN2 * self.low_rate * ratios + (self.high_ratio * ratios) ** 2


class Hybrid(NamedTuple):
    bits_per_octave: float = 0.35  # Of lattice that is given up, which the race makes up for.


class Slice(NamedTuple):
    level_variance: float = 2.4  # At a given scale of q.
    usual_width: float = 0.9  # Of an interval, in q's scales.
    part_bits: float = 8
    scales_in_support: float = 4  # A bounded q spreads like a normal with so many in its width.


class Search(NamedTuple):
    # An index K costs the mean of log2 K plus its entropy. The mean is the KL less Euler's 0.577
    # nat (0.83 bit), and rounding down takes about half a bit more.
    index_offset_bits: float = -1.33
    # Over log2 N: mrc rounds N up to a power of two, and rejection's index is geometric.
    mrc_excess_bits: float = 0.5
    rejection_excess_bits: float = 1.5
    # Chernoff's bound is about this many times the true bias, which is what normals are sized by.
    normal_leniency: float = 3.0
    # Before any plan, a block of normals is taken to need log N = KL + z deviations of log(q/p).
    # This is what z lacks of sqrt(-2 log tolerance): enough to keep the estimate under the plan's.
    tail_relief: float = 0.75
    # Other families are taken to cost this many times their KL, in blocks of so many nats.
    best_ratio: float = 1.18
    usual_block_nats: float = 2
    # A typical candidate contends if its bound on q/p reaches this share of their number.
    contending_share: float = 1 / 8
    # The time to rescore a coordinate over the time to scan it. A few classes are sifted cheaply,
    # and the weights of many do not fit the processor's cache.
    continuous_cost: float = 150
    few_classes_cost: float = 40
    cost_per_class: float = 1 / 64
    many_classes_cost: float = 600
    # The rest is `surrogate`'s model of the planner. A block has log N = KL + so many deviations of
    # log(q/p), or else q/p's peak.
    deviations: float = 5.37
    # An index costs its block's KL and this, with half a bit for each doubling of the variance.
    index_bits: float = 1.98
    # Each cut costs the first, and at most the second more. Several blocks cost the third.
    even_cut_bits: float = 1.64
    uneven_cut_bits: float = 2.3
    header_bits: float = 3.56
    # q/p's tail has a bound under a q with heavier tails than p's only if q is narrower than this.
    narrow_deviation: float = 0.6


class Rank(NamedTuple):
    # A rank costs up to the first over its KL, and nears it at the second's pace in the KL's root.
    excess_bits: float = 2.2
    pace: float = 1.97
    # The variance of the size is about the smaller of these.
    variance_per_coordinate: float = 6
    variance_per_bit: float = 3


class Choice(NamedTuple):
    # Rivals that a few stretches put at this many times a plan's size get no closer look. It allows
    # for chance, and for the fixed bits of further parts.
    margin: float = 1.12
    # To name a group of the trellis among others, beside its labels.
    further_group_bits: float = 10
    # A group that is left to dither: all that is fixed, and what a coordinate loses at a high rate.
    dithered_group_bits: float = 13.75
    dither_excess_bits: float = 0.55
    # What the polar method leaves to dither or a slice costs this over its KL, and its part this.
    needle_bits: float = 6
    needles_part_bits: float = 30
    # For `surrogate`: a mean of so many of p's scales goes by dither, which does not pay its KL.
    far_mean: float = 6.5
    outliers_part_bits: float = 30  # Beside their labels and values.


class Bundling(NamedTuple):
    """Of a dict's small leaves."""

    fixed_bits: float = 70  # Of a bundle: a layout, a trellis's design and a chunk's numbers.
    fewest_trellis_bits: float = 150  # With fewer, a search may do better: it takes any scales.
    scale_steps_per_octave: float = 8  # Leaves within one step are sorted by their energy.


DITHER, HYBRID, SLICE = Dither(), Hybrid(), Slice()
SEARCH, RANK, CHOICE, BUNDLING = Search(), Rank(), Choice(), Bundling()
