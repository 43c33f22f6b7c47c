"""A dict's distributions, checked: what the decoder knows of p, and the encoder of each pair."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from codec.distributions.arrays import ArrayType, broadcast_shape
from codec.distributions.law import Law, aligned, joined_form, to_law
from codec.distributions.pair import Pair
from codec.format.budget import Budget
from codec.util import structures
from codec.util.structures import Path
from codec.util.types import Shape

Samples = dict[Path, np.ndarray[Any, Any]]


def is_dict(*given: object) -> bool:
    return any(isinstance(own, Mapping) for own in given)


@dataclass(frozen=True, eq=False)
class Laws:
    """A dict of distributions as it was given, and its leaves in the format's order.

    One distribution is the simplest case: its one leaf has the path ().
    """

    given: Any
    leaves: dict[Path, Law]

    @classmethod
    def of(cls, given: Any, name: str) -> "Laws":
        leaves = structures.flatten(given, name).items()
        return cls(given, {path: to_law(own, structures.label(name, path)) for path, own in leaves})

    @classmethod
    def single(cls, law: Law) -> "Laws":
        return cls(None, {(): law})

    @property
    def is_dict(self) -> bool:
        return () not in self.leaves

    @cached_property
    def has_discrete(self) -> bool:
        return any(law.discrete for law in self.leaves.values())

    @cached_property
    def descriptions(self) -> dict[Path, bytes]:
        """What a check covers of each leaf."""
        return {
            path: (structures.describe_path(path) if path else b"") + law.description
            for path, law in self.leaves.items()
        }

    def budget(self, max_elements: int | None, data_size: int) -> Budget:
        sizes = [(math.prod(law.shape), law) for law in self.leaves.values()]
        elements = sum(size * law.width for size, law in sizes)
        operations = sum(size * (law.classes + law.work) for size, law in sizes)
        return Budget(max_elements, data_size, elements, operations)

    def wrap(self, samples: Samples) -> Any:
        if () in samples:
            return self.leaves[()].array_type.wrap(samples[()])
        arrays = {path: law.array_type.wrap(samples[path]) for path, law in self.leaves.items()}
        return structures.rebuild(self.given, arrays)


class Leaf(NamedTuple):
    path: Path
    q: Law
    p: Law
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def paired(q: Laws, p: Laws) -> list[Leaf]:
    structures.require_same_keys(q.leaves, "q", p.leaves, "p")
    leaves = []
    for path, prior in p.leaves.items():
        with structures.naming_key(path):
            target = aligned(q.leaves[path], prior)
            Pair.require_compatible(target, prior)
            shape = broadcast_shape({"q": target.shape, "p": prior.shape})
        leaves.append(Leaf(path, target, prior, shape))
    return leaves


def joined(laws: Sequence[Law], shapes: Sequence[Shape]) -> Law:
    """Laws of one kind, each flattened from its shape, end to end. Samples are not narrowed."""
    first = laws[0]

    def join(arrays: Sequence[Any], *class_axis: int) -> Any:
        if not class_axis and all(own.size == 1 and own == arrays[0] for own in arrays):
            return np.array(arrays[0].item())
        whole = zip(arrays, shapes, strict=True)
        rows = [
            np.broadcast_to(own, shape + class_axis).reshape(-1, *class_axis)
            for own, shape in whole
        ]
        return np.concatenate(rows, dtype=np.float64)

    names = ("loc", "scale", "low", "high")
    parameters = {name: join([getattr(law, name) for law in laws]) for name in names}
    if first.classes:
        parameters["weights"] = join([law.weights for law in laws], first.classes)
    if any(law.log_weights is not None for law in laws):
        parameters["log_weights"] = join([_log_weights(law) for law in laws], first.classes)
    parameters["rounding"] = max(law.rounding for law in laws)  # A drift must allow for it.
    parameters["form"] = joined_form(laws, shapes)
    array_type = ArrayType(np.float64, first.array_type.device)
    return replace(first, shape=(sum(map(math.prod, shapes)),), array_type=array_type, **parameters)


@np.errstate(divide="ignore")
def _log_weights(law: Law) -> Any:
    return np.log(law.weights) if law.log_weights is None else law.log_weights
