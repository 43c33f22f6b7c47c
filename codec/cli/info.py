"""`codec info`."""

import platform
from importlib import metadata

import click

import codec
from codec.cli.output import json_option, show
from codec.rcc.settings import BACKENDS

_PACKAGES = ("codec", "numpy", "numba", "constriction", "torch", "triton", "scipy", "pillow")


@click.command()
@json_option
def info(as_json: bool) -> None:
    """Show the backends that run here, and the versions of the packages behind them."""
    backends = codec.available_backends()
    versions = {"python": platform.python_version(), **{n: version(n) for n in _PACKAGES}}
    lines = ["backends"]
    lines += [f"  {n:<14}{backends.get(n, 'not available')}" for n in BACKENDS if n != "auto"]
    lines += ["versions"]
    lines += [f"  {name:<14}{found or 'not installed'}" for name, found in versions.items()]
    show(as_json, {"backends": backends, "versions": versions}, lines)


def version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
