"""How commands name a data set."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from codec.cli.output_files import INPUT_FILE, INPUT_FOLDER

if TYPE_CHECKING:
    from codec.learn import Dataset

_KINDS = ("folder", "colored-mnist", "utkface", "cifar10", "celeba")
_LABELS_SHOWN = 20
_Command = TypeVar("_Command", bound=Callable[..., Any])


def data_options(command: _Command) -> _Command:
    """Add the argument DATA and the options `kind`, `labels`, `label` and `official_split`."""
    for option in (
        click.option(
            "--official-split/--no-official-split",
            default=True,
            help="For CelebA: its makers' split, which keeps each person in one set.",
        ),
        click.option(
            "--label",
            help="The private label: a column of the CSV, UTKFace's race, gender or age, or one of"
            " CelebA's attributes.",
        ),
        click.option(
            "--labels",
            type=INPUT_FILE,
            help="A CSV of file names and labels, without which subfolders are the labels; or"
            " CelebA's attribute list, if it is not in DATA.",
        ),
        click.option(
            "--dataset",
            "kind",
            type=click.Choice(_KINDS, case_sensitive=False),
            default="folder",
            help="What DATA holds.",
        ),
        click.argument("data", type=INPUT_FOLDER),
    ):
        command = option(command)
    return command


def parse_size(text: str) -> tuple[int, int]:
    """Height and width from "64" or "WIDTHxHEIGHT"."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX]\s*(\d{1,9})\s*)?", text)
    if match is None:
        raise click.BadParameter(f"{text!r} is not like 64 or 80x60", param_hint="--size")
    return int(match[2] or match[1]), int(match[1])


def load_dataset(
    data: Path,
    kind: str,
    labels: Path | None,
    label: str | None,
    size: tuple[int, int],
    *,
    official_split: bool = True,
) -> "Dataset":
    from codec import learn

    if labels is not None and kind not in ("folder", "celeba"):
        raise click.UsageError(f"--labels does not go with --dataset {kind}")
    if label is not None and kind not in ("utkface", "celeba") and labels is None:
        raise click.UsageError("--label needs --labels or --dataset utkface or celeba")
    if not official_split and kind != "celeba":
        raise click.UsageError("--no-official-split needs --dataset celeba")
    if kind == "colored-mnist":
        dataset = learn.colored_mnist_dataset(data)
    elif kind == "utkface":
        dataset = learn.utkface(data, size=size, label=(label or "race").lower())
    elif kind == "cifar10":
        dataset = learn.cifar10(data, size=size)
    elif kind == "celeba":
        dataset = learn.celeba(
            data, size=size, label=label or "Male", attributes=labels, official_split=official_split
        )
    else:
        dataset = learn.image_folder(data, size=size, labels=labels, column=label)
    click.echo(
        f"{len(dataset.train)} training, {len(dataset.validation)} validation and"
        f" {len(dataset.test)} test images in {len(dataset.classes)} classes;"
        f" {dataset.skipped} other files skipped",
        err=True,
    )
    more = ", ..." if len(dataset.classes) > _LABELS_SHOWN else ""
    click.echo(f"Labels: {', '.join(map(repr, dataset.classes[:_LABELS_SHOWN]))}{more}", err=True)
    return dataset
