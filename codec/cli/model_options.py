"""What the commands of the image codecs share about models and their files."""

import runpy
from pathlib import Path
from typing import Any

import click

from codec.cli.output_files import note_input
from codec.format.versions import SALT_HEADER_BYTES

SEED = click.IntRange(0, 2**64 - 1)
bfloat16_option = click.option(
    "--bfloat16", is_flag=True, help="Train in bfloat16: faster where the processor has it."
)


def _make_networks(context: click.Context, _: click.Parameter, text: str | None) -> dict[str, Any]:
    """Run the user's file, which only she can name: a checkpoint never does."""
    if text is None:
        return {}
    file, _colon, name = text.rpartition(":")
    if not Path(file).is_file():
        raise click.BadParameter(f"{text!r} is not like nets.py:make, with a file that exists")
    note_input(context, file)
    make = runpy.run_path(file).get(name)
    if not callable(make):
        raise click.BadParameter(f"{file} has no function {name!r}")
    from codec.learn.training.loop import seeded

    with seeded(context.params.get("seed", 0), "own networks"):
        pair = make()
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise click.BadParameter(f"{name}() must return the pair (encoder, decoder)")
    return {"encoder": pair[0], "decoder": pair[1]}


networks_option = click.option(
    "--networks",
    metavar="FILE.py:FUNCTION",
    callback=_make_networks,
    help="Run this function of yours, which returns your own (encoder, decoder).",
)


def read_bounded(path: Path, limit: int) -> bytes:
    """No more of a file than shows it to be over `limit` bytes, beside any salt header."""
    with path.open("rb") as file:
        return file.read(SALT_HEADER_BYTES + limit + 1)
