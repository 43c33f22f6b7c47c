"""`codec jscc evaluate`."""

from pathlib import Path
from typing import Any

import click

from codec.cli.data_options import data_options, load_dataset
from codec.cli.jscc_options import (
    ONE_SIZE_MODEL,
    PHOTO_MODEL,
    Ratio,
    fading_option,
    is_given,
    model_option,
    refuse_options,
)
from codec.cli.model_options import SEED, networks_option
from codec.cli.output_files import OUTPUT_FOLDER, Outputs, writes_files
from codec.util.extras import require


@click.command()
@data_options
@click.argument("output", type=OUTPUT_FOLDER)
@model_option
@networks_option
@click.option(
    "--snr",
    "snrs_db",
    type=float,
    multiple=True,
    default=[-15.0, -5.0, 5.0],
    help="An SNR in dB to measure at, beside Bob's and Eve's. Repeat it for more."
    " For photos the default is -2 to 22.",
)
@click.option(
    "--attacker",
    "attackers",
    multiple=True,
    default=["paper", "paper-guess", "strong", "decoder", "forger"],
    help="An attacker to train. Repeat it for more.",
)
@click.option(
    "--sample",
    default=100,
    help="The most photos, or test images for files and the separate scheme.",
)
@click.option("--seed", default=0, type=SEED)
@click.option(
    "--ratio",
    "ratios",
    type=Ratio(),
    multiple=True,
    help="For photos: a ratio to measure at. Repeat it for more.  [default: 1/48 to 1/6]",
)
@fading_option
@writes_files
def evaluate(
    data: Path,
    kind: str,
    labels: Path | None,
    label: str | None,
    official_split: bool,
    output: Path,
    name: str,
    networks: dict[str, Any],
    outputs: Outputs,
    **options: Any,
) -> None:
    """Measure a model on the images in DATA. Write tables and figures to the folder OUTPUT.

    The photo model needs no labels. Any other is also attacked, for its private label.
    """
    require("learn", "matplotlib", "sklearn")
    from codec.jscc import PhotoModel, evaluate, evaluate_photos, load
    from codec.jscc.attribute import report
    from codec.jscc.photo import report as photo_report
    from codec.learn.training.distributed import default_device

    model = load(name, device=default_device(), **networks)
    if isinstance(model, PhotoModel):
        refuse_options(PHOTO_MODEL, "kind", "labels", "label", "official_split", "attackers")
        given = {option: value for option, value in options.items() if is_given(option)}
        with outputs.folder(output, photo_report.FILES) as scratch:
            measured = evaluate_photos(model, data, **given, progress=True)
            photo_report.write_report(scratch, measured)
        lines = [photo_report.table(measured)]
    else:
        refuse_options(ONE_SIZE_MODEL, "ratios", "fading")
        del options["ratios"], options["fading"]
        with outputs.folder(output, report.FILES) as scratch:
            size = model.config.height, model.config.width
            dataset = load_dataset(data, kind, labels, label, size, official_split=official_split)
            evaluation = evaluate(model, dataset, **options, progress=True)
            report.write_report(scratch, model, dataset, evaluation, seed=options["seed"])
        lines = report.summary(model, evaluation)
    click.echo("\n".join([*lines, f"Wrote {output / 'report.md'}"]))
