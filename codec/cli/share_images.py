"""The commands of `codec share` that write and read shared files."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from codec.cli.key_options import key_file_option, obtain_key
from codec.cli.model_options import read_bounded
from codec.cli.output_files import (
    INPUT_FILE,
    NAME_OR_FILE,
    OUTPUT_FILE_OR_FOLDER,
    Outputs,
    writes_files,
)
from codec.cli.pictures import LEAST_PSNR_DB, flatten_option, read_picture, resize_option
from codec.cli.share_files import FAILURES, FILE_SUFFIX, Jobs, files_in, named
from codec.format.versions import SALT_HEADER

if TYPE_CHECKING:
    from torch import Tensor

    from codec.keys import Secret
    from codec.sharing import Model

_SOURCE = click.Path(exists=True, path_type=Path)

share_model_option = click.option(
    "--model",
    "name",
    type=NAME_OR_FILE,
    required=True,
    help="A checkpoint, or the shipped model mnist.",
)
ratio_option = click.option(
    "--decoy-ratio", type=float, help="Decoys for each true entry.  [default: the model's]"
)
_finder_option = click.option(
    "--key-file",
    type=INPUT_FILE,
    help="The search key, or the key. A file that a passphrase sealed asks for that.",
)


@click.command()
@click.argument("source", type=_SOURCE)
@click.argument("output", type=OUTPUT_FILE_OR_FOLDER)
@share_model_option
@key_file_option
@click.option("--public", is_flag=True, help="Let anyone preview and search. Needs --owner-file.")
@click.option(
    "--owner-file",
    type=INPUT_FILE,
    help="A second key, which picks the decoys: the same one for all who get the same images.",
)
@ratio_option
@flatten_option
@resize_option
@click.option(
    "--min-psnr",
    type=float,
    help="Refuse an image that would come back worse, in dB.  [default: 20; with --resize 0]",
)
@writes_files
def pack(
    source: Path,
    output: Path,
    name: str,
    key_file: Path | None,
    public: bool,
    owner_file: Path | None,
    decoy_ratio: float | None,
    flatten: bool,
    resize: bool,
    min_psnr: float | None,
    outputs: Outputs,
) -> None:
    """Seal the image SOURCE as the file OUTPUT, or a folder of images into the folder OUTPUT.

    It prints the PSNR that `unpack` will give.
    """
    if public and owner_file is None:
        raise click.UsageError(
            "--public needs --owner-file: a second key of your own, the same for every recipient."
            " Make it once, with codec keygen"
        )
    from codec.keys import read_key
    from codec.learn.audit.metrics import psnr
    from codec.learn.data.images import as_pixels
    from codec.sharing import load
    from codec.util.images.formats import SUFFIXES

    model = load(name)
    model.config.decoys(decoy_ratio)
    size, grey = model.config.size, model.config.channels == 1
    least = min_psnr if min_psnr is not None else 0 if resize else LEAST_PSNR_DB
    owner = None if owner_file is None else read_key(owner_file)
    jobs = Jobs(source, output, SUFFIXES, lambda file: file.name + FILE_SUFFIX, outputs)
    key = obtain_key(key_file, confirm=True)

    def convert(file: Path, _: Path) -> bytes:
        image = read_picture(file, flatten=flatten, size=size, grey=grey, resize=resize)
        data = model.share(
            image, key, public=public, owner=owner, decoy_ratio=decoy_ratio, resize=resize
        )
        quality = psnr(image, as_pixels(model.recover(data, key)))
        if quality < least:
            raise click.ClickException(
                f"{file} would come back at a PSNR of {quality:.2f} dB, under {least:g}."
                " Use a model that was trained on such images, or accept it with --min-psnr 0"
            )
        outputs.echo(f"{click.format_filename(file)}: {len(data):,} bytes, PSNR {quality:.2f} dB")
        return data

    jobs.run(convert)


@click.command()
@click.argument("source", type=_SOURCE)
@click.argument("output", type=OUTPUT_FILE_OR_FOLDER)
@share_model_option
@key_file_option
@writes_files
def unpack(source: Path, output: Path, name: str, key_file: Path | None, outputs: Outputs) -> None:
    """Unpack the file SOURCE as the image OUTPUT, or a folder of them into a folder of PNGs."""
    from codec.sharing import load

    model, jobs = load(name), Jobs(source, output, {FILE_SUFFIX}, _as_png, outputs)
    key = obtain_key(key_file)
    _render(model, jobs, lambda data: model.recover(data, key))


@click.command("search-key")
@click.argument("key_file", type=INPUT_FILE)
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
def search_key(key_file: Path, output: Path) -> None:
    """Write the search key of KEY_FILE to OUTPUT, readable by you alone."""
    from codec import keys, sharing

    if output.exists():
        raise click.ClickException(f"{output} exists, and a key is never overwritten")
    keys.write_key(output, sharing.search_key(keys.read_key(key_file)))
    click.echo(f"Wrote {output}. It searches your files, and shows roughly what each holds.")


@click.command()
@click.argument("source", type=_SOURCE)
@click.argument("output", type=OUTPUT_FILE_OR_FOLDER)
@share_model_option
@_finder_option
@writes_files
def preview(source: Path, output: Path, name: str, key_file: Path | None, outputs: Outputs) -> None:
    """Save what the search key shows of the file SOURCE as the image OUTPUT, or of a folder."""
    from codec.sharing import load

    model, jobs = load(name), Jobs(source, output, {FILE_SUFFIX}, _as_png, outputs)
    finder_of = _finders(model, key_file)
    _render(model, jobs, lambda data: model.preview(data, finder_of(data)))


@click.command()
@click.argument("query", type=INPUT_FILE)
@click.argument("sources", type=_SOURCE, nargs=-1, required=True)
@share_model_option
@_finder_option
@click.option("--count", default=10, type=click.IntRange(1), help="How many files to name.")
def search(
    query: Path, sources: tuple[Path, ...], name: str, key_file: Path | None, count: int
) -> None:
    """Name the files most like QUERY, an image or a shared file, the nearest first.

    SOURCES are shared files, or folders of them.
    """
    from codec.sharing import Index, load
    from codec.util.images.formats import SUFFIXES

    model = load(name)
    finder_of = _finders(model, key_file)
    paths = [
        path
        for source in sources
        for path in (files_in(source, {FILE_SUFFIX})[0] if source.is_dir() else [source])
    ]

    def seen(path: Path) -> "Tensor":
        try:
            if path.suffix.lower() in SUFFIXES and path is query:
                return read_picture(path, flatten=True)
            return model.preview(data := _read(path), finder_of(data))
        except FAILURES as error:
            raise click.ClickException(named(path, error)) from None

    wanted = seen(query)
    for number in Index(model, map(seen, paths)).search(wanted, count):
        click.echo(click.format_filename(paths[number]))


def _as_png(file: Path) -> str:
    return file.stem if file.stem.lower().endswith(".png") else f"{file.stem}.png"


def _read(file: Path) -> bytes:
    from codec.sharing.container import MAX_FILE_BYTES

    return read_bounded(file, MAX_FILE_BYTES)


def _render(model: "Model", jobs: Jobs, decode: Callable[[bytes], "Tensor"]) -> None:
    from codec.learn.data.images import image_bytes
    from codec.util.images.formats import check_format

    def convert(file: Path, target: Path) -> bytes:
        data = _read(file)
        check_format(target, (1, *model.container.header(data).size))
        return image_bytes(target, decode(data))

    jobs.run(convert)


def _finders(model: "Model", key_file: Path | None) -> Callable[[bytes], "Secret | None"]:
    """What opens each file's code. A passphrase is asked for only once a file needs one."""
    from codec.keys import read_key

    given = None if key_file is None else read_key(key_file)
    passphrase = functools.cache(lambda: obtain_key(None))

    def finder_of(data: bytes) -> "Secret | None":
        if (
            given is None
            and data.startswith(SALT_HEADER.letter)
            and model.container.header(data).is_sealed
        ):
            return passphrase()
        return given

    return finder_of
