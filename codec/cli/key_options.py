"""How commands get a key: from a file or a hidden prompt, never from the command line."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from codec.cli.output_files import INPUT_FILE

if TYPE_CHECKING:
    from codec.keys import Secret

key_file_option = click.option(
    "--key-file",
    type=INPUT_FILE,
    help="A file from `codec keygen`. Without it, a passphrase is asked for.",
)


def obtain_key(key_file: Path | None, *, confirm: bool = False) -> "Secret":
    """`confirm` is for a new file: a typing slip in its passphrase would lock the data away."""
    from codec.keys import SHORTEST_PASSPHRASE, Passphrase, read_key

    if key_file is not None:
        return read_key(key_file)
    prompt = f"Passphrase ({SHORTEST_PASSPHRASE} characters or more)" if confirm else "Passphrase"
    text = click.prompt(prompt, hide_input=True, confirmation_prompt=confirm, err=True)
    passphrase = Passphrase(text)
    if confirm:
        passphrase.require_length()
    return passphrase
