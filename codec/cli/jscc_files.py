"""`codec jscc compress` and `decompress`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from codec.cli.jscc_options import (
    ONE_SIZE_MODEL,
    PHOTO_MODEL,
    is_given,
    model_option,
    ratio_option,
    refuse_options,
)
from codec.cli.key_options import key_file_option, obtain_key
from codec.cli.model_options import networks_option, read_bounded
from codec.cli.output_files import INPUT_FILE, OUTPUT_FILE, Outputs, writes_files
from codec.cli.pictures import (
    LEAST_PSNR_DB,
    flatten_option,
    read_picture,
    resize_option,
    write_picture,
)
from codec.errors import DecodeError, prefixing

if TYPE_CHECKING:
    from torch import Tensor

    from codec.jscc import Model, PhotoModel


@click.command()
@click.argument("image", type=INPUT_FILE)
@click.argument("output", type=OUTPUT_FILE)
@model_option
@networks_option
@key_file_option
@click.option(
    "--coding",
    type=click.Choice(["sample", "quantised"], case_sensitive=False),
    default="sample",
    help="Send the public part as a sample of the channel's output, or rounded.",
)
@click.option(
    "--snr",
    type=float,
    help="0 to 45 dB, or -2 to 22 for photos; lower is smaller.  [default: Bob's; 10 for photos]",
)
@ratio_option
@flatten_option
@resize_option
@click.option("--public", is_flag=True, help="Accept a model that has no private part to seal.")
@writes_files
def compress(
    image: Path,
    output: Path,
    name: str,
    networks: dict[str, Any],
    key_file: Path | None,
    coding: str,
    snr: float | None,
    ratio: float,
    flatten: bool,
    resize: bool,
    public: bool,
    outputs: Outputs,
) -> None:
    """Compress IMAGE to the file OUTPUT, sealed: all of a photo, or else the private part.

    It prints the PSNR that `decompress` will give. Under 20 dB it writes nothing, unless --ratio
    is given; or, for a model of one size, --snr or --resize.
    """
    from codec.jscc import PhotoModel, load
    from codec.learn.audit.metrics import psnr
    from codec.learn.data.images import as_pixels

    model = load(name, **networks)
    if isinstance(model, PhotoModel):
        refuse_options(PHOTO_MODEL, "coding", "resize", "public")
        picture = read_picture(image, flatten=flatten)
        data, seen, details = _compress_photo(model, picture, key_file, snr, ratio)
        is_chosen = is_given("ratio")
        advice = (
            "Give --ratio: a higher one, up to 1/6, with a higher --snr, or 1/16 to accept this"
        )
    else:
        refuse_options(ONE_SIZE_MODEL, "ratio")
        model.check_public(public)
        size = model.config.height, model.config.width
        picture = read_picture(image, flatten=flatten, size=size, resize=resize)
        data, seen, details = _compress_one_size(model, picture, key_file, snr, coding)
        is_chosen = is_given("snr") or resize
        advice = "Use a model for such images, or give --snr to accept this"
    psnr_db = psnr(picture, as_pixels(seen))
    if psnr_db < LEAST_PSNR_DB and not is_chosen:
        raise click.ClickException(
            f"{image} would come back at a PSNR of {psnr_db:.2f} dB, under {LEAST_PSNR_DB}."
            f" {advice}"
        )
    outputs.write(output, data)
    outputs.echo(f"{len(data)} bytes, {details}; PSNR {psnr_db:.2f} dB")


def _compress_photo(
    model: "PhotoModel", photo: "Tensor", key_file: Path | None, snr: float | None, ratio: float
) -> tuple[bytes, "Tensor", str]:
    """The file, what it decodes to, and words on its size."""
    from codec.jscc.photo.layout import Layout, checked_snr
    from codec.jscc.photo.model import SNR_DB

    # All that can be wrong comes before the passphrase is asked for.
    snr = checked_snr(SNR_DB if snr is None else snr)
    Layout.of(photo.shape[1:], ratio)
    key = obtain_key(key_file, confirm=True)
    data = model.compress(photo, key, snr_db=snr, ratio=ratio)
    return data, model.decompress(data, key), f"{8 * len(data) / photo[0].numel():.2f} bits a pixel"


def _compress_one_size(
    model: "Model", image: "Tensor", key_file: Path | None, snr: float | None, coding: str
) -> tuple[bytes, "Tensor", str]:
    key = obtain_key(key_file, confirm=True)
    packed = model.pack(image, key, coding=coding, snr_db=snr, resize=True, public=True)
    kl = "" if packed.kl_bits is None else f" (KL {packed.kl_bits / 8:.1f})"
    details = f"of which the public part has {packed.public_bytes}{kl}"
    return packed.data, model.decompress(packed.data, key), details


@click.command()
@click.argument("file", type=INPUT_FILE)
@click.argument("output", type=OUTPUT_FILE)
@model_option
@networks_option
@key_file_option
@click.option("--no-key", is_flag=True, help="Show what the public part alone gives.")
@writes_files
def decompress(
    file: Path,
    output: Path,
    name: str,
    networks: dict[str, Any],
    key_file: Path | None,
    no_key: bool,
    outputs: Outputs,
) -> None:
    """Decompress FILE to the image OUTPUT, in the format that its suffix names."""
    from codec.jscc import PhotoModel, load
    from codec.jscc.attribute import container
    from codec.jscc.photo import container as photo_container
    from codec.learn.data.images import as_pixels
    from codec.util.images.formats import check_format

    if no_key and key_file is not None:
        raise click.UsageError("--no-key does not go with --key-file")
    check_format(output)
    model = load(name, **networks)
    with prefixing(str(file)):
        if isinstance(model, PhotoModel):
            refuse_options(f"{PHOTO_MODEL}, whose files have no public part", "no_key")
            data = read_bounded(file, photo_container.MAX_FILE_BYTES)
            if not photo_container.is_photo_file(data):
                raise DecodeError(
                    "this is not a compressed photo: if another model made it, name that with"
                    " --model"
                )
            # Whether it is grey is sealed, so only the size can be checked before the work.
            check_format(output, (1, *photo_container.stated_size(data, model.digest or b"")))
            image = model.decompress(data, obtain_key(key_file))
        else:
            data = read_bounded(file, container.MAX_FILE_BYTES)
            image = model.decompress(data, None if no_key else obtain_key(key_file))
    write_picture(outputs, output, as_pixels(image))
