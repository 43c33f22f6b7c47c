import re

import pytest

from codec import ArgumentError
from codec.util import structures


def test_the_order_of_leaves_ignores_insertion_and_rebuilding_keeps_it():
    tree = {"b": 1, "a": {"w": 2, 10: 3, 9: 4}, "none": {}}
    leaves = structures.flatten(tree, "q")
    assert list(leaves.items()) == [(("a", 9), 4), (("a", 10), 3), (("a", "w"), 2), (("b",), 1)]
    assert repr(structures.rebuild(tree, leaves)) == repr(tree)
    assert structures.rebuild(5, structures.flatten(7, "q")) == 7


def test_descriptions_are_fixed_and_tell_like_structures_apart():
    stored = "02 01 0000000000000001 61 00 ffffffffffffffff 01 0000000000000003"
    assert structures.describe({("a", -1): (3,)}) == bytes.fromhex(stored)
    paths = [("a.b",), ("a", "b"), ("ab",), ("1",), (1,), ()]
    shapes = [(), (1,), (2, 3), (3, 2), (6,)]
    assert len({structures.describe({path: shape}) for path in paths for shape in shapes}) == 30


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"a": {"w": (2,)}}, "missing: q['b']"),
        ({"a": {"w": (2,), "v": ()}, "b": ()}, "extra: q['a']['v']"),
        (dict.fromkeys("cdefg", ()), "extra: q['c'], q['d'], q['e'] and 2 more"),
        ((2,), "p is a dict, so q must be one too"),
        ({"a": {1.5: ()}}, "q['a'] has a key of type float"),
    ],
)
def test_errors_name_the_key(given, words):
    wanted = structures.flatten({"a": {"w": (2,)}, "b": ()}, "p")
    with pytest.raises(ArgumentError, match=re.escape(words)):
        structures.require_same_keys(structures.flatten(given, "q"), "q", wanted, "p")


def test_a_dict_that_contains_itself_is_refused():
    tree = {}
    tree["again"] = tree
    with pytest.raises(ArgumentError, match="contains itself"):
        structures.flatten(tree, "q")
