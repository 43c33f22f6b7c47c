"""The one way for a command to write a file.

    @click.command()
    @click.argument("source", type=INPUT_FILE)
    @click.argument("output", type=OUTPUT_FILE)
    @writes_files
    def copy(source: Path, output: Path, outputs: Outputs) -> None:
        outputs.write(output, source.read_bytes())

Nothing is replaced without `--force`. Even with it, an input, a key or another output is not.
"""

import errno
import functools
import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from codec.format.identify import KEY_TEXT
from codec.util.files import StrPath, atomic_write

DASH = "-"
_OTHER_INPUTS = "codec.inputs"  # in click's context
_KEY_FILE_BYTES = 1024


class OutputPath(click.Path):
    """A parameter that names what a command writes. Any other `click.Path` names an input."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        # pathlib shortens ./- to a dash, which stands for stdout.
        return Path(DASH).absolute() if path == Path(DASH) and value != DASH else path


OUTPUT_FILE = OutputPath(dir_okay=False, allow_dash=True, readable=False, path_type=Path)
# A training run goes on from OUTPUT.state, and then OUTPUT is its own.
OUTPUT_MODEL = OutputPath(dir_okay=False, readable=False, path_type=Path)
# Of these two, the command itself claims each file that it will write.
OUTPUT_FOLDER = OutputPath(file_okay=False, path_type=Path)
OUTPUT_FILE_OR_FOLDER = OutputPath(readable=False, path_type=Path)
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
INPUT_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NAME_OR_FILE = click.Path(readable=False)  # a str, such as a shipped model's name or a checkpoint
NAME_OR_FILE.name = "name|file"


class Outputs:
    """The files that one run of a command may write."""

    def __init__(self, force: bool) -> None:
        self.force = force
        self._claimed: set[str] = set()
        self._kept: dict[tuple[int, int], str] = {}  # by device and inode, each with its reason

    def protect(self, *inputs: StrPath) -> None:
        """Name inputs that are no parameters, such as the files of a folder."""
        for path in inputs:
            self._keep(Path(path), "is also an input")

    def claim(self, path: StrPath, *, make_folder: bool = False) -> None:
        """Refuse now, before the long work, what `open` would refuse later."""
        name = _real_name(path)
        if name in self._claimed:
            raise click.UsageError(f"two outputs would go to {path}: give each its own name")
        if not is_stdout(path):
            self._refuse_to_replace(Path(path), self.force)
            _check_folder(Path(path), make_folder)
        self._claimed.add(name)

    @contextmanager
    def open(self, path: StrPath) -> Iterator[BinaryIO]:
        """Nothing is written unless the block ends without an error."""
        if _real_name(path) not in self._claimed:
            self.claim(path)
        if is_stdout(path):
            yield (gathered := io.BytesIO())
            sys.stdout.buffer.write(gathered.getbuffer())
            sys.stdout.buffer.flush()
            return
        target = Path(path)
        self._refuse_to_replace(target, self.force)  # it may have appeared since the claim
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target, overwrite=self.force) as file:
            yield file
        # Where letter case is ignored, two names can prove to be one file only now.
        self._keep(target, "has just been written under another name")

    def write(self, path: StrPath, data: bytes) -> None:
        with self.open(path) as file:
            file.write(data)

    @contextmanager
    def folder(self, folder: Path, names: Iterable[str]) -> Iterator[Path]:
        """Claim `names` in `folder`, and yield a scratch folder whose files go there at the end."""
        for name in names:
            self.claim(folder / name, make_folder=True)
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
            for file in sorted(Path(scratch).iterdir()):
                self.write(folder / file.name, file.read_bytes())

    @property
    def uses_stdout(self) -> bool:
        return DASH in self._claimed

    def echo(self, text: str) -> None:
        """Print a result: on stderr if stdout carries a file."""
        click.echo(text, err=self.uses_stdout)

    def _claim_model(self, path: Path) -> None:
        self._refuse_to_replace(path, self.force or Path(f"{path}.state").exists())
        _check_folder(path, make_folder=True)

    def _keep(self, path: Path, reason: str) -> None:
        if path.is_file():
            self._kept[_identity(path)] = reason

    def _refuse_to_replace(self, path: Path, may_replace: bool) -> None:
        if not os.path.lexists(path) or path.is_fifo() or path.is_char_device():
            return
        if path.is_dir():
            raise click.UsageError(f"{path} is a folder: choose another output file")
        if path.is_file():
            if reason := self._kept.get(_identity(path)):
                raise click.UsageError(f"{path} {reason}: choose another output file")
            if _holds_a_key(path):
                raise click.UsageError(f"{path} holds a key, and a key is never overwritten")
        if not may_replace:
            raise click.ClickException(
                f"{path} exists: choose another name, or add --force to replace it"
            )


def writes_files(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--force`, claim each output parameter, and pass the command its `outputs`."""

    @click.option("--force", is_flag=True, help="Replace output files that exist.")
    @functools.wraps(command)
    def checked(force: bool, **values: Any) -> Any:
        context, outputs = click.get_current_context(), Outputs(force)
        paths = [
            (parameter.type, path)
            for parameter in context.command.params
            if isinstance(parameter.type, click.Path)
            for path in _each(values.get(parameter.name or ""))
        ]
        outputs.protect(*(path for kind, path in paths if not isinstance(kind, OutputPath)))
        outputs.protect(*context.meta.get(_OTHER_INPUTS, ()))
        for kind, path in paths:
            if kind is OUTPUT_FILE:
                outputs.claim(path)
            elif kind is OUTPUT_MODEL:
                outputs._claim_model(Path(path))
        return command(**values, outputs=outputs)

    return checked


def note_input(context: click.Context, path: StrPath) -> None:
    """For an option's callback that reads a file, and gives something other than its path."""
    context.meta.setdefault(_OTHER_INPUTS, []).append(path)


def is_stdout(name: StrPath | None) -> bool:
    """Whether `name` is a dash, or a name for standard output such as /dev/stdout."""
    if name is None:
        return False
    try:
        return os.fspath(name) == DASH or os.path.samestat(
            Path(name).stat(), os.fstat(sys.stdout.fileno())
        )
    except OSError:  # No such file yet, or a stdout that is no file.
        return False


def _each(value: Any) -> list[StrPath]:
    values = value if isinstance(value, tuple) else (value,)
    return [path for path in values if isinstance(path, str | Path)]


def _real_name(path: StrPath) -> str:
    return DASH if is_stdout(path) else os.path.realpath(path)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _holds_a_key(path: Path) -> bool:
    """Not by `codec.keys`, which needs an extra that `codec encode` does not."""
    return path.stat().st_size <= _KEY_FILE_BYTES and bool(KEY_TEXT.fullmatch(path.read_bytes()))


def _check_folder(path: Path, make_folder: bool) -> None:
    if path.exists() and not path.is_file():
        return
    folder = Path(os.path.realpath(path)).parent
    while make_folder and not folder.exists():
        folder = folder.parent
    if not folder.is_dir():
        code = errno.ENOTDIR if folder.exists() else errno.ENOENT
        raise OSError(code, os.strerror(code), os.fspath(path))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
