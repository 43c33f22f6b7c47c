"""The code in the pages under docs/."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found
    return found


def commands(page):
    """Each command of the page's console blocks, with the output shown for it."""
    steps = ("\n" + "".join(blocks(page, "console"))).split("\n$ ")[1:]
    return [step.partition("\n")[::2] for step in steps]


def run_python(page):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    return names
