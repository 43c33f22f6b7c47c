"""`codec keygen`."""

from pathlib import Path

import click

from codec.cli.key_options import obtain_key


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--passphrase", is_flag=True, help="Ask for a passphrase and derive the key from it.")
def keygen(file: Path, passphrase: bool) -> None:
    """Write a new key to FILE, readable by you alone."""
    from codec.keys import generate_key, write_key

    if file.exists():
        raise click.ClickException(f"{file} exists, and a key is never overwritten")
    write_key(file, obtain_key(None, confirm=True) if passphrase else generate_key())
    click.echo(f"Wrote {file}. What it protects cannot be recovered without it.")
