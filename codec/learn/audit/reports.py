"""The tables and the folder of a report."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from codec.util.files import StrPath, atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def csv_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([header, *rows])
    return text.getvalue()


def png_of(figure: "Figure", dpi: int) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=dpi)
    return file.getvalue()


def write_folder(folder: StrPath, names: Sequence[str], files: Sequence[str | bytes]) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, contents in zip(names, files, strict=True):
        with atomic_write(Path(folder, name)) as file:
            file.write(contents.encode() if isinstance(contents, str) else contents)
