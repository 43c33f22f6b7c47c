"""Fits the numbers of csrc/search/tuning.h again, for time. Give names to fit only those.

It builds a copy of the extension in which they are variables, for which it needs pybind11, and
times each at several values with the others as they are. Most optima are flat, so change a number
only for a loss that a second run shows too. Check a change with bench.table_scan and bench.calls,
and with bench.sizes too, since the planner shortens a search whose tables have much slack.
"""

import argparse
import ctypes
import itertools
import math
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pybind11

import codec
from bench.joint_race import shell
from bench.measure import best_times, require, show
from codec import _search
from codec.distributions.law import to_law
from codec.distributions.moments import KL, PEAK, profile
from codec.distributions.pair import Pair
from codec.rcc.search import numba_ratio, waves
from codec.rcc.search.noise import MRC, PFR
from codec.rcc.search.races import Races
from codec.rcc.search.scanners import cpu_scanner

SOURCES = Path(__file__).parent.parent / "csrc"
TABLE = (SOURCES / "search" / "tuning.h").read_text(encoding="utf-8")
NAMES = re.findall(r"\b(k[A-Z]\w+) = ", TABLE)
FLAGS = "-std=c++17", "-O3", "-ffp-contract=off", "-fno-math-errno", "-pthread", "-fPIC"

WORK, MOST_ROWS = 2**25, 2**12  # Of one case, which so takes some milliseconds.
KL_SHARE = 0.4  # Of log N, as in the planner's blocks.
WIDE, NEAR = (1 / 8, 1 / 3, 1, 3, 8), (1 / 2, 3 / 4, 1, 3 / 2, 2)  # Factors on a number in use.

Case = Callable[[], object]  # Runs a search, and gives its winners.


def build(folder: Path) -> Path:
    """The extension, with a function that sets each number and one that gets it."""
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    (folder / "search" / "tuning.h").write_text(TABLE.replace("constexpr", "inline"))
    access = "void set_{0}(double x) {{ codec::{0} = x; }} double {0}() {{ return codec::{0}; }}"
    lines = ['#include "tuning.h"', '#pragma GCC visibility push(default)\nextern "C" {']
    (folder / "search" / "access.cpp").write_text(
        "\n".join([*lines, *map(access.format, NAMES), "}"])
    )
    headers = f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"
    # In a namespace of its own, it can be loaded beside the real one.
    command = ["c++", *FLAGS, *headers, "-fvisibility=hidden", "-Dcodec=settable"]
    sources = sorted(folder.glob("search/*.cpp")) + sorted(folder.glob("common/*.cpp"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        commands = ([*command, "-c", own, "-o", f"{own}.o"] for own in sources)
        list(pool.map(subprocess.check_call, commands))
    library = folder / "_search.so"
    subprocess.check_call([*command, "-shared", *(f"{own}.o" for own in sources), "-o", library])
    return library


@contextmanager
def searching_with(module: Any) -> Iterator[None]:
    with (
        mock.patch.object(waves, "Search", module.Search),
        mock.patch.object(_search, "scan", module.scan),
        mock.patch.object(numba_ratio, "joint_race", module.joint_race),
    ):
        yield


def normals(shape: tuple[int, int], nats: float, scale: float = 1.0) -> tuple[Any, Any]:
    """q and p, with about so much KL in each coordinate."""
    means = np.random.default_rng(0).normal(0, math.sqrt(2 * nats), shape)
    return codec.Normal(means, scale), codec.Normal()


def heavy_tails(shape: tuple[int, int], nats: float) -> tuple[Any, Any]:
    return codec.Logistic(normals(shape, nats)[0].loc, 0.55), codec.Normal()


def classes(count: int, shape: tuple[int, int], nats: float) -> tuple[Any, Any]:
    logits = np.random.default_rng(1).standard_normal(count)
    changes = normals((math.prod(shape), count), nats)[0].loc.reshape(*shape, count)
    return codec.Categorical(logits=logits + changes), codec.Categorical(logits=logits)


def scans(
    family: Callable[..., tuple[Any, Any]],
    widths: Iterable[int],
    index_bits: Iterable[int],
    rule: int = PFR,
    threads: int = 1,
    most_rows: int = MOST_ROWS,
) -> Iterator[Case]:
    """Blocks of each width, with 2^bits candidates."""
    for width, bits in itertools.product(widths, index_bits):
        count = max(min(WORK >> bits, most_rows) // width, 1)
        q, p = family((count, width), KL_SHARE * bits * math.log(2) / width)
        rows, bounds = Pair(to_law(q, "q"), to_law(p, "p")).rows, np.arange(count + 1) * width
        sums = np.add.reduceat(profile(*rows, 0.01), bounds[:-1]).T.copy()
        keys, limits = np.arange(count), np.full(count, 2**bits)
        races = Races(rule, 0, rows, bounds, keys, limits, sums[PEAK], sums[KL])
        yield partial(waves.run_scan, cpu_scanner(threads), races, None)


def tables() -> Iterator[Case]:
    yield from scans(normals, (3, 12, 100, 600), (10, 14, 17))
    yield from scans(normals, (6, 24, 64), (20,))
    yield from scans(partial(normals, scale=0.7), (3, 12), (12, 16))
    yield from scans(heavy_tails, (12,), (12, 15), most_rows=2**7)
    for count in 4, 40:
        yield from scans(partial(classes, count), (6, 40), (11, 15, 19))


def races() -> Iterator[Case]:
    yield from scans(normals, (2, 32), (7, 11, 15, 19))
    yield from scans(normals, (8,), (11, 17), MRC)
    yield from scans(partial(classes, 40), (4,), (12, 18))


def overflows() -> Iterator[Case]:
    """Searches with more contenders than one launch holds."""
    yield from scans(normals, (2,), (14, 22), MRC)
    yield from scans(partial(classes, 2000), (4,), (19,))


def sifts_of_normals() -> Iterator[Case]:
    yield from scans(normals, (16, 100, 300, 1000, 3000), (10, 13, 16))


def sifts_of_classes() -> Iterator[Case]:
    for count in 8, 100, 2000:
        yield from scans(partial(classes, count), (4, 24), (7, 11, 15), most_rows=2**8)


def threads() -> Iterator[Case]:
    for rows in 2**7, 2**9, 2**11:
        yield from scans(normals, (16,), (8, 13), threads=os.cpu_count(), most_rows=rows)
        yield from scans(heavy_tails, (16,), (10,), threads=os.cpu_count(), most_rows=rows // 2)
    yield from scans(normals, (64,), (15, 17, 19), threads=os.cpu_count())


def joint_races() -> Iterator[Case]:
    for size, work in itertools.product((8, 256, 2048), (2**14, 2**17, 2**20)):
        q, p = codec.LogRatio(shell, work // size), codec.Normal(np.zeros(size), size**-0.5)
        yield partial(codec.select_index, q, p, 7, candidates=work // size)


# The cases in which each number matters, and the factors to try.
PLANS = {
    **dict.fromkeys(("kUsualSharpness", "kHighSharpness", "kLowSharpness"), (tables, NEAR)),
    **dict.fromkeys(("kNarrowestSoft", "kWidestHard", "kFewContenders"), (tables, WIDE)),
    **dict.fromkeys(("kFewestToRetry", "kFewClasses", "kShortSearch"), (tables, WIDE)),
    **dict.fromkeys(("kRoundingLoss", "kDepth"), (tables, WIDE)),
    **dict.fromkeys(("kFirstFloor", "kSecondFloor", "kLikelyExcess"), (races, NEAR)),
    **dict.fromkeys(("kShortestWave", "kWaveGrowth"), (races, WIDE)),
    "kHeadroom": (overflows, NEAR),
    **dict.fromkeys(("kWidestSifted", "kFewestForRowTables"), (sifts_of_normals, WIDE)),
    **dict.fromkeys(("kFewestForGuide", "kGuidesPerClass"), (sifts_of_classes, WIDE)),
    **dict.fromkeys(("kTablesPerThread", "kRescoredPerThread", "kChunkWork"), (threads, WIDE)),
    **dict.fromkeys(("kJointBatch", "kSecondsAlone"), (joint_races, WIDE)),
}


def fit(name: str, module: Any) -> None:
    """By the geometric mean of the cases' times, so that each counts alike."""
    library = ctypes.CDLL(module.__file__)
    get, put = library[name], library[f"set_{name}"]
    get.restype, put.argtypes = ctypes.c_double, [ctypes.c_double]
    (cases, factors), used, values = PLANS[name], get(), []
    for factor in factors:
        put(max(used * factor, 1) if used >= 1 else used * factor)
        values.append(get())  # A whole number has been rounded.

    def run(case: Case, winners: object, value: float) -> None:
        put(value)
        require(np.array_equal(case(), winners), f"{name} = {value:g} changes a winner")

    logs = []
    for case in cases():
        runs = [partial(run, case, winners, value) for winners in [case()] for value in values]
        with searching_with(module):
            logs.append(np.log(best_times(*runs, repeats=5)))
    put(used)
    losses = 100 * np.expm1((means := np.mean(logs, axis=0)) - means.min())
    each = ", ".join(f"{value:g}: {loss:.0f}%" for value, loss in zip(values, losses, strict=True))
    best = values[np.argmin(losses)]
    show(f"{name}: {used:g} loses to {best:g} by", losses[values.index(used)], "%", each)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(PLANS):
        parser.error(f"there are no cases for {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        spec = spec_from_file_location("_search", build(Path(folder)))
        spec.loader.exec_module(module := module_from_spec(spec))
        for name in names:
            fit(name, module)


if __name__ == "__main__":
    main()
