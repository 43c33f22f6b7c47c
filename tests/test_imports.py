"""Imports point one way, as CONTRIBUTING.md draws them."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"errors"},
    {"_native", "_channels", "_trellis", "_search", "_polar"},
    {"util", "kernels"},
    {"shared"},
    {"format", "distributions"},
    {"keys"},
    {"rcc", "channels"},
    {"dicts"},
    {"learn", "api"},
    {"__init__"},
    {"federated"},
    {"jscc", "sharing", "privacy", "flower"},
    {"cli"},
    {"__main__"},
]
RANKS = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def imported(source):
    """The top-level parts of the package that a source imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            for alias in node.names:
                path = f"{node.module}.{alias.name}" if hasattr(node, "module") else alias.name
                package, part, *_ = f"{path}.".split(".")
                if package == "codec":
                    yield part if part in RANKS else "__init__"


def test_imports_point_down():
    files = {*(ROOT / "codec").rglob("*.py"), *(ROOT / "codec" / "kernels").glob("*.py")}
    edges = {
        (file.relative_to(ROOT / "codec").parts[0].removesuffix(".py"), part)
        for file in files
        for part in imported(file.read_text(encoding="utf-8"))
    }
    assert {("rcc", "kernels"), ("cli", "errors")} <= edges
    assert not {(own, part) for own, part in edges if own != part and RANKS[own] <= RANKS[part]}


# Each room may import those before it, and the files that all of them share.
ROOMS = {
    "rcc": (["search", "trellis", "polar", "planning", "methods"], {"settings", "tasks"}),
    "learn": (["data", "training", "audit"], set()),
    "jscc": (["photo", "attribute"], {"models", "separate", "tensors"}),
    "format": (["legacy"], {"layouts", "payload", "versions"}),
    "distributions": (["adapters"], {"families", "mappings", "subclasses"}),
}


@pytest.mark.parametrize("package", ROOMS)
def test_the_rooms_of_a_package_point_one_way(package):
    rooms, shared = ROOMS[package]
    for number, room in enumerate(rooms):
        files = (ROOT / "codec" / package / room).glob("*.py")
        sources = "".join(file.read_text(encoding="utf-8") for file in files)
        used = set(re.findall(rf"from codec\.{package}(?:\.| import )(\w+)", sources))
        assert used and used <= {*shared, *rooms[: number + 1]}, room


def test_only_the_surrogate_imports_its_model():
    files = (ROOT / "codec").rglob("*.py")
    users = {file for file in files if "codec.rcc.smooth" in file.read_text(encoding="utf-8")}
    assert {file.name for file in users if file.parent.name != "smooth"} == {"surrogate.py"}
