import re

import pytest

import codec
from tests.examples.pages import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["../README.md", "guide.md"])
def test_examples_run(page):
    assert isinstance(run_python(page)["msg"], codec.Message)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_every_public_name_and_page_is_listed():
    api, readme = (
        (ROOT / page).read_text(encoding="utf-8") for page in ("docs/api.md", "README.md")
    )
    assert not [name for name in codec.__all__ if f"`{name}" not in api]
    assert not [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme]
