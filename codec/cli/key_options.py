"""How commands get a key: from a file or a hidden prompt, never from the command line."""

from pathlib import Path

import click

key_file_option = click.option(
    "--key-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file from `codec keygen`. Without it, a passphrase is asked for.",
)


def obtain_key(key_file: Path | None, *, confirm: bool = False) -> bytes:
    """Ask twice with `confirm`: a typing slip in a new passphrase would lock the data away."""
    from codec.keys import key_from_passphrase, read_key

    if key_file is not None:
        return read_key(key_file)
    passphrase = click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True)
    return key_from_passphrase(passphrase)


def refuse_to_overwrite(output: Path | None, *inputs: Path | str | None) -> None:
    """Stop a slip in the arguments from replacing a key, a model or the image itself."""
    if output is None or not output.exists():
        return
    for path in inputs:
        if path is not None and Path(path).exists() and output.samefile(path):
            raise click.UsageError(f"{output} is also an input: choose another output file")
