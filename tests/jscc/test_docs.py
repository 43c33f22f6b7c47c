"""Runs the Python and shell examples of the pages on channels, learning and JSCC."""

from pathlib import Path

import pytest

from codec.cli import main
from codec.learn import write_image
from codec.learn.training import seeded
from tests.examples.pages import blocks, run_python
from tests.jscc.samples import digits
from tests.learn.samples import MNIST


@pytest.fixture(autouse=True)
def files_that_the_pages_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mnist").symlink_to(MNIST)
    Path("photos").mkdir()
    test = digits().test
    write_image("digit.png", test.pixels[0])
    for index, image in enumerate(test.pixels):
        write_image(f"photos/{index}.png", image)
    rows = (f"{index}.png,{digits().classes[label]}\n" for index, label in enumerate(test.labels))
    Path("labels.csv").write_text("file,tint\n" + "".join(rows))


@pytest.mark.parametrize("page", ["channels.md", "learn.md", "jscc.md", "jscc-format.md"])
def test_the_python_examples_run(page, brief_attackers):
    with seeded(page):
        assert run_python(page).keys() & {"opened", "line", "found", "private"}


def test_the_shell_examples_run(brief_attackers):
    for line in "".join(blocks("jscc.md", "sh")).splitlines():
        assert main(line.split()[1:]) == 0, line
    assert Path("back.png").exists() and Path("report/report.md").exists()
