"""A program that follows a release's docs keeps working, unless the changelog says what to do."""

import json
import re
from pathlib import Path

import pytest

from tests.released.accepted import ACCEPTED
from tests.released.record import documented
from tests.released.surface import breaks, surface

HERE = Path(__file__).parent
A, B = "POSITIONAL_OR_KEYWORD a", "POSITIONAL_OR_KEYWORD b=1"


@pytest.mark.parametrize("release", sorted(HERE.glob("*.json")), ids=lambda path: path.stem)
def test_nothing_documented_has_changed_but_the_accepted_breaks(release):
    found = list(breaks(json.loads(release.read_text()), surface()))
    accepted = ACCEPTED.get(release.stem, {})
    assert [own for own in found if not any(re.search(name, own) for name in accepted)] == []
    assert [name for name in accepted if not any(re.search(name, own) for own in found)] == []


def test_the_changelog_tells_of_each_accepted_break():
    text = " ".join((HERE.parents[1] / "CHANGELOG.md").read_text(encoding="utf-8").split())
    assert [words for own in ACCEPTED.values() for words in own.values() if words not in text] == []


def test_only_what_the_docs_show_is_recorded():
    found = {"m.f call": [A, "KEYWORD_ONLY c=1", "KEYWORD_ONLY d=2"], "m.g exists": []}
    assert dict(documented(found, {"m", "f", "d"})) == {"m.f call": [A, "KEYWORD_ONLY d=2"]}


@pytest.mark.parametrize(
    ("aspect", "old", "new", "allowed"),
    [
        ("call", [A, B], [A, B, "POSITIONAL_OR_KEYWORD c=0", "KEYWORD_ONLY d=None"], True),
        ("call", [A], [f"{A}=0"], True),
        ("call", [A, B], [A], False),
        ("call", [A, B], [A, "POSITIONAL_OR_KEYWORD c=0", B], False),
        ("call", [A, B], [A, "KEYWORD_ONLY b=1"], False),
        ("call", [A, B], [A, "POSITIONAL_OR_KEYWORD b=2"], False),
        ("call", [A], [A, "KEYWORD_ONLY c"], False),
        ("fields", ["a"], ["a", "b"], True),
        ("fields", ["a", "b"], ["a"], False),
        ("tuple", ["a"], ["a", "b"], False),
        ("choices", ["a"], ["b", "a"], True),
        ("choices", ["a", "b"], ["a"], False),
        ("exists", [], None, False),
    ],
)
def test_only_additions_that_come_last_with_defaults_pass(aspect, old, new, allowed):
    current = {} if new is None else {f"name {aspect}": new}
    assert any(breaks({f"name {aspect}": old}, current)) != allowed
