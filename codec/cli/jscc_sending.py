"""`codec jscc send`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from codec.cli.jscc_options import (
    ONE_SIZE_MODEL,
    PHOTO_MODEL,
    fading_option,
    model_option,
    ratio_option,
    refuse_options,
)
from codec.cli.model_options import SEED, networks_option
from codec.cli.output_files import INPUT_FILE, OUTPUT_FILE, Outputs, writes_files
from codec.cli.pictures import flatten_option, read_picture, resize_option, write_picture

if TYPE_CHECKING:
    from torch import Tensor

    from codec.channels import Wiretap
    from codec.jscc import Model
    from codec.jscc.photo.link import Link


@click.command()
@click.argument("image", type=INPUT_FILE)
@click.argument("output", type=OUTPUT_FILE)
@model_option
@networks_option
@click.option(
    "--key-file", type=INPUT_FILE, help="From `codec keygen`.  [default: a throwaway key]"
)
@click.option("--snr", type=float, help="Bob's SNR in dB.  [default: the model's; 10 for photos]")
@click.option("--eve", type=OUTPUT_FILE, help="Also save what the decoder shows without the key.")
@click.option("--eve-snr", type=float, help="Eve's SNR in dB.  [default: the model's, or Bob's]")
@click.option("--seed", default=0, type=SEED, help="The seed of the noise.")
@ratio_option
@fading_option
@flatten_option
@resize_option
@writes_files
def send(
    image: Path,
    output: Path,
    name: str,
    networks: dict[str, Any],
    key_file: Path | None,
    snr: float | None,
    eve: Path | None,
    eve_snr: float | None,
    seed: int,
    ratio: float,
    fading: bool,
    flatten: bool,
    resize: bool,
    outputs: Outputs,
) -> None:
    """Send IMAGE over a simulated channel, and save what Bob sees as OUTPUT."""
    from codec.channels import Wiretap
    from codec.jscc import PhotoModel, load
    from codec.jscc.photo.layout import ratio_text
    from codec.jscc.photo.link import Link, Score
    from codec.jscc.photo.model import SNR_DB
    from codec.keys import generate_key, read_key
    from codec.learn.audit.metrics import psnr
    from codec.util.images.formats import check_format

    model, key = load(name, **networks), read_key(key_file) if key_file else generate_key()
    if isinstance(model, PhotoModel):
        refuse_options(PHOTO_MODEL, "resize")
        sent = read_picture(image, flatten=flatten)
        snr = SNR_DB if snr is None else snr
        channel = Wiretap(snr, snr if eve_snr is None else eve_snr, seed=seed, fading=fading)
        views = _photo_views(Link(model, sent, snr, ratio, key), channel)
    else:
        config = model.config
        refuse_options(ONE_SIZE_MODEL, "ratio", "fading")
        if not model.protection.needs_key:
            refuse_options(f"a {config.scheme} model, which encrypts nothing", "key_file")
        size = config.height, config.width
        sent = read_picture(image, flatten=flatten, size=size, resize=resize)
        snr = config.bob_snr_db if snr is None else snr
        eve_snr = config.eve_snr_db if eve_snr is None else eve_snr
        channel = Wiretap(snr, eve_snr, seed=seed, fading=config.fading)
        views = _one_size_views(model, sent, key, channel)

    is_photo = isinstance(model, PhotoModel)
    paths = {"Bob": output} if eve is None else {"Bob": output, "Eve": eve}
    for path in paths.values():
        check_format(path, sent.shape)
    if eve is not None and not is_photo:
        check_format(eve, (3, *sent.shape[1:]))
    for (who, path), seen in zip(paths.items(), views, strict=False):
        write_picture(outputs, path, seen)
        score = Score.of(sent, seen) if is_photo else f"PSNR {psnr(sent, seen):.2f} dB"
        outputs.echo(f"{who}: {score}, saved as {path}")
    if isinstance(model, PhotoModel):
        _, height, width = sent.shape
        outputs.echo(
            f"{model.symbols((height, width), ratio):,} real symbols for {width} x {height} pixels:"
            f" ratio {ratio_text(ratio)}, at {snr:g} dB"
        )


def _photo_views(link: "Link", channel: "Wiretap") -> Iterator["Tensor"]:
    """What Bob sees, and then what Eve does. Each is decoded only when it is asked for."""
    symbols = link.send()
    yield link.receive(channel.bob(symbols))
    yield link.receive(channel.eve(symbols), has_key=False)


def _one_size_views(
    model: "Model", image: "Tensor", key: bytes, channel: "Wiretap"
) -> Iterator["Tensor"]:
    from codec.keys import generate_nonce
    from codec.learn.data.images import resize

    small = resize(image.expand(3, -1, -1), model.config.height, model.config.width)
    secrets: dict[str, Any] = {"key": key, "nonce": generate_nonce()}
    secrets = secrets if model.protection.needs_key else {}
    at_bob, at_eve = channel(model.encode(small[None] / 255, **secrets))
    seen = resize(model.decode(at_bob, **secrets)[0], *image.shape[1:])
    yield seen.mean(dim=0, keepdim=True) if len(image) == 1 else seen
    # Eve is not told that the image is grey, which may be its private label.
    yield resize(model.decode(at_eve)[0], *image.shape[1:])
