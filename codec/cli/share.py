"""`codec share`. torch is imported inside the commands, so that help is quick."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from codec.cli.data_options import load_dataset, parse_size
from codec.cli.model_options import SEED, bfloat16_option
from codec.cli.output_files import (
    INPUT_FILE,
    INPUT_FOLDER,
    NAME_OR_FILE,
    OUTPUT_FOLDER,
    OUTPUT_MODEL,
    Outputs,
    writes_files,
)
from codec.cli.share_images import (
    pack,
    preview,
    ratio_option,
    search,
    search_key,
    share_model_option,
    unpack,
)

if TYPE_CHECKING:
    from codec.learn import Dataset

_DIGITS = {
    "size": (28, 28),
    "channels": 1,
    "length": 64,
    "sparsity": 20,
    "resolution": 6,
    "patch": 4,
}
_ANY_SIZE = {"size": None, "groups": 1, "length": 4096, "sparsity": 256, "resolution": 1}
_ANY_SIZE_RECIPE: dict[str, Any] = {"batch_size": 8, "rate": 1e-3}

_dataset_option = click.option(
    "--dataset",
    "kind",
    type=click.Choice(["photos", "folder", "mnist", "utkface"], case_sensitive=False),
    default="photos",
    help="What DATA holds: any images, images with labels, or one of the two data sets.",
)
_labels_option = click.option(
    "--labels", type=INPUT_FILE, help="For --dataset folder: a CSV of file names and labels."
)
_label_option = click.option("--label", help="A CSV column, or UTKFace's race, gender or age.")


@click.group(
    commands=[pack, unpack, search_key, preview, search], context_settings={"show_default": True}
)
def share() -> None:
    """Share images as sealed files, which a search key can search and the key recovers."""


@share.command()
@click.argument("data", type=INPUT_FOLDER)
@click.argument("output", type=OUTPUT_MODEL)
@_dataset_option
@_labels_option
@_label_option
@click.option(
    "--size",
    help="Stretch images to this side, or to WIDTHxHEIGHT. With `any` the model is fully"
    " convolutional.  [default: any for photos, else 64]",
)
@click.option("--sparsity", type=int, help="True entries a group.  [default: 32; any size 256]")
@click.option("--decoy-ratio", type=float, help="Decoys for each true entry.  [default: 1.5]")
@click.option("--groups", type=int, help="Groups in a code or tile.  [default: 4; any size 1]")
@click.option("--length", type=int, help="Positions in a group.  [default: 256; any size 4096]")
@click.option("--resolution", type=int, help="Levels to a threshold.  [default: 4; any size 1]")
@click.option("--patch", type=int, help="Pixels on a side of a network's cell.  [default: 8]")
@click.option("--filters", type=int, help="Channels of the convolutions.  [default: 64]")
@click.option("--depth", type=int, help="Residual blocks on each side.  [default: 2]")
@click.option("--epochs", default=12)
@click.option("--batch-size", type=int, help="Over all processes.  [default: 64; any size 8]")
@click.option("--rate", type=float, help="Highest learning rate.  [default: 3e-3; any size 1e-3]")
@click.option("--seed", default=0, type=SEED)
@bfloat16_option
@click.option("--base", type=NAME_OR_FILE, help="Start from this model's weights and settings.")
@writes_files
def train(
    data: Path,
    output: Path,
    kind: str,
    labels: Path | None,
    label: str | None,
    size: str | None,
    base: str | None,
    outputs: Outputs,
    **options: Any,
) -> None:
    """Train a model on the images in DATA and save it as OUTPUT.

    For MNIST the defaults are length 64, sparsity 20, resolution 6 and patch 4. If training is
    interrupted, the same command goes on from the last whole epoch.
    """
    from codec import sharing

    if size is not None and (kind == "mnist" or base is not None):
        raise click.UsageError("--size goes with neither --dataset mnist nor --base")
    start = None if base is None else sharing.load(base)
    if start is not None:
        defaults: dict[str, Any] = dict(vars(start.config))
    elif kind == "mnist":
        defaults = _DIGITS
    elif (size := size or ("any" if kind == "photos" else "64")).strip().lower() == "any":
        defaults = _ANY_SIZE
    else:
        defaults = {"size": parse_size(size)}
    given = {name: value for name, value in options.items() if value is not None}
    schedule = {f.name: given.pop(f.name) for f in fields(sharing.Recipe) if f.name in given}
    config = sharing.Config(**defaults | given)
    recipe = sharing.Recipe(**({} if config.size else _ANY_SIZE_RECIPE) | schedule)
    dataset = _load(data, kind, config.size, labels, label)
    if sharing.train(
        dataset, output, config, recipe, base=start, progress=True, overwrite=outputs.force
    ):
        click.echo(f"Wrote {output}. `codec share audit` measures what it leaks.")


@share.command()
@click.argument("data", type=INPUT_FOLDER)
@click.argument("output", type=OUTPUT_FOLDER)
@share_model_option
@_dataset_option
@_labels_option
@_label_option
@ratio_option
@click.option("--epochs", type=int, help="For the attackers.  [default: the model's]")
@click.option("--files", default=200, help="Test images to pack, for the sizes.")
@click.option("--seed", default=0, type=SEED)
@writes_files
def audit(
    data: Path,
    output: Path,
    name: str,
    kind: str,
    labels: Path | None,
    label: str | None,
    decoy_ratio: float | None,
    epochs: int | None,
    files: int,
    seed: int,
    outputs: Outputs,
) -> None:
    """Attack a model on the images in DATA. Write tables and pictures to the folder OUTPUT."""
    from codec import sharing
    from codec.learn.training.distributed import default_device
    from codec.sharing.report import FILES

    model = sharing.load(name, device=default_device())
    recipe = replace(
        model.recipe, seed=seed, epochs=model.recipe.epochs if epochs is None else epochs
    )
    model.config.decoys(decoy_ratio)
    with outputs.folder(output, FILES) as scratch:
        dataset = _load(data, kind, model.config.size, labels, label)
        found = sharing.audit(model, dataset, decoy_ratio=decoy_ratio, recipe=recipe, files=files)
        click.echo(sharing.write_report(scratch, found))
    click.echo(f"Wrote {output / 'report.md'} and {output / 'grid.png'}")


def _load(
    data: Path,
    kind: str,
    size: tuple[int, int] | None,
    labels: Path | None,
    label: str | None,
) -> "Dataset":
    from codec.sharing import datasets

    if kind in ("folder", "utkface"):
        return load_dataset(data, kind, labels, label, size or (datasets.CROP, datasets.CROP))
    if labels is not None or label is not None:
        raise click.UsageError("--labels and --label need --dataset folder or utkface")
    found = datasets.mnist_dataset(data) if kind == "mnist" else datasets.photo_dataset(data, size)
    click.echo(
        f"{len(found.train)} training, {len(found.validation)} validation and {len(found.test)}"
        f" test {'images' if size else 'crops'}; {found.skipped} other files skipped",
        err=True,
    )
    return found
