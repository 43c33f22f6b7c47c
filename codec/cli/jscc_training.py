"""`codec jscc train` and `train-photo`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from codec.cli.data_options import data_options, load_dataset, parse_size
from codec.cli.model_options import SEED, bfloat16_option, networks_option
from codec.cli.output_files import INPUT_FOLDER, NAME_OR_FILE, OUTPUT_MODEL, Outputs, writes_files

_MLP_PIXELS = 32 * 32
_FEW_STEPS = 1000


@click.command()
@data_options
@click.argument("output", type=OUTPUT_MODEL)
@click.option(
    "--scheme",
    default="rotate-all",
    help="rotate-all hides everything. erase-rotate (best on faces), align-rotate,"
    " swap-rotate, project-rotate and dib-rotate keep a public part. pad-all, align-pad, swap-pad,"
    " project-pad and dib-pad do the same with a pad, which costs 6 dB. dib-password is the paper's"
    " scheme, and plain, random-discard, adversarial, dib and dib-discard are its baselines.",
)
@click.option(
    "--size", help="Stretch photos to this side, or to WIDTHxHEIGHT.  [default: 64; 32 for cifar10]"
)
@click.option("--symbols", default=64, help="Real symbols for each image.")
@click.option("--private", default=8, help="How many of them are the private part.")
@click.option("--network", help="mlp or conv.  [default: mlp up to 32 x 32, then conv]")
@click.option("--filters", default=16, help="Channels of the first convolution.")
@click.option("--bob-snr", "bob_snr_db", default=30.0, help="The receiver's SNR in dB.")
@click.option("--eve-snr", "eve_snr_db", default=15.0, help="The eavesdropper's SNR in dB.")
@click.option("--fading", is_flag=True, help="Rayleigh fading in place of Gaussian noise alone.")
@click.option("--password-length", default=16, help="For dib-password.")
@click.option("--password-levels", default=128, help="For dib-password.")
@click.option("--discard-share", default=0.5, help="For random-discard.")
@click.option("--epochs", default=20, help="Epochs for the encoder and the decoder.")
@click.option("--label-epochs", default=2, help="Epochs, before those, to learn the label.")
@click.option("--protection-epochs", default=4, help="Epochs, after those, for the protection.")
@click.option("--batch-size", default=128, help="Images in a step, over all processes.")
@click.option("--rate", default=2e-3, help="Adam's highest learning rate.")
@click.option("--privacy-weight", default=3.0, help="Weight of the loss that hides the label.")
@click.option("--entropy-weight", default=10.0, help="Weight of the eavesdroppers' entropy.")
@click.option(
    "--adversary-steps", default=3, help="An adversary's steps for each of the encoder's."
)
@click.option("--seed", default=0, type=SEED, is_eager=True)  # --networks needs it
@bfloat16_option
@click.option(
    "--snr-range",
    "snr_range_db",
    type=(float, float),
    metavar="LOW HIGH",
    help="Train with Bob's SNR drawn from this range in dB, for each image.",
)
@click.option(
    "--linear-start/--no-linear-start",
    default=None,
    help="Start from the best linear code.  [default: from 32 x 32 to 128 x 128]",
)
@networks_option
@click.option(
    "--base",
    type=NAME_OR_FILE,
    help="Keep this model's encoders; train only protection and decoder.",
)
@click.option("--half", is_flag=True, help="Store the large weights as float16.")
@writes_files
def train(
    data: Path,
    kind: str,
    labels: Path | None,
    label: str | None,
    official_split: bool,
    output: Path,
    size: str | None,
    networks: dict[str, Any],
    base: str | None,
    half: bool,
    outputs: Outputs,
    **settings: Any,
) -> None:
    """Train a model on the images in DATA and save it as OUTPUT.

    If it is interrupted, the same command goes on from the last whole epoch.
    """
    from codec.jscc import Config, PhotoModel, Recipe, load, train

    if size is not None and kind == "colored-mnist":
        raise click.UsageError("--size does not go with --dataset colored-mnist")
    usual_side = "32" if kind == "cifar10" else "64"
    height, width = (28, 28) if kind == "colored-mnist" else parse_size(size or usual_side)
    recipe = Recipe(**{field.name: settings.pop(field.name) for field in fields(Recipe)})
    settings["network"] = settings["network"] or (
        "mlp" if height * width <= _MLP_PIXELS else "conv"
    )
    config = Config(**settings, height=height, width=width)
    start = None if base is None else load(base, **networks)
    if isinstance(start, PhotoModel):
        raise click.UsageError(f"`codec jscc train-photo --base {base}` fine-tunes a photo model")
    dataset = load_dataset(
        data, kind, labels, label, (height, width), official_split=official_split
    )
    steps = recipe.epochs * max(1, len(dataset.train) // recipe.batch_size)
    if steps < _FEW_STEPS and start is None:
        click.echo(
            f"Only {steps} training steps: raise --epochs until there are {_FEW_STEPS} or more,"
            " or the images will be poor.",
            err=True,
        )
    if train(
        dataset,
        output,
        config,
        recipe,
        base=start,
        half=half,
        overwrite=outputs.force,
        progress=True,
        **networks,
    ).digest:
        click.echo(f"Wrote {output}. `codec jscc evaluate` measures what it leaks.")


@click.command()
@click.argument("output", type=OUTPUT_MODEL)
@click.option(
    "--photos",
    type=INPUT_FOLDER,
    help="A folder of photos, with no labels.  [default: generated and public-domain pictures]",
)
@click.option("--base", type=NAME_OR_FILE, help="Fine-tune this model: photo, or a checkpoint.")
@click.option("--steps", default=20_000, help="The most steps to take.")
@click.option("--minutes", type=float, help="Hurry the schedule, so that the steps end by then.")
@click.option(
    "--batch-size", default=12, help="Pieces of 96 x 96 pixels in a step: an even number."
)
@click.option("--rate", type=float, help="The highest learning rate.  [default: by --base]")
@click.option("--pictures", default=5000, help="Pictures to cut pieces from, at 62 KB each.")
@click.option("--seed", default=0, type=SEED)
@bfloat16_option
@writes_files
def train_photo(
    output: Path, photos: Path | None, base: str | None, outputs: Outputs, **settings: Any
) -> None:
    """Train or fine-tune a model for photos of any size, and save it as OUTPUT.

    OUTPUT is usable from step 200 on. If the run is interrupted, the same command goes on.
    """
    from codec.jscc import PhotoRecipe, train_photo

    train_photo(
        output,
        PhotoRecipe(**settings),
        photos=photos,
        base=base,
        overwrite=outputs.force,
        progress=True,
    )
    click.echo(f"Wrote {output}. `codec jscc evaluate --model {output}` measures it.")
