from typing import NamedTuple

import numpy as np
import pytest

from codec.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds q.npz."""
    monkeypatch.chdir(tmp_path)
    np.savez("q.npz", loc=np.linspace(-1, 1, 12).reshape(3, 4), scale=0.8)

    def run(line):
        return Result(main(line.split()), *capsys.readouterr())

    return run


@pytest.fixture
def refused(run, tmp_path):
    """Runs a command line that must fail in one line and change no file, and gives that line."""

    def files():
        return {path: path.read_bytes() for path in tmp_path.iterdir()}

    def refused(line):
        before = files()
        status, out, err = run(line)
        assert status != 0
        assert (out, len(err.strip().splitlines())) == ("", 1)
        assert err.strip().startswith("codec: error: ")
        assert files() == before
        return err

    return refused
