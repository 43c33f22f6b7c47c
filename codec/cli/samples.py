"""`codec encode`, `decode` and `inspect`. A message's file holds `Message.data` and no more."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import click

import codec
from codec.cli.arrays import require_array_suffix, write_sample
from codec.cli.distributions import FAMILY_NAMES, prior_options, read_distribution, read_prior
from codec.cli.key_options import refuse_to_overwrite
from codec.cli.output import json_option, progress_bar, show
from codec.distributions.arrays import MAX_ELEMENTS
from codec.files import atomic_write
from codec.rcc.settings import BACKENDS, METHODS

_Result = TypeVar("_Result")

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, path_type=Path)
_seed_option = click.option(
    "--seed",
    type=int,
    required=True,
    help="0 to 2^64 - 1: the same at both ends, and new for each message.",
)
_checksum_option = click.option(
    "--checksum/--no-checksum",
    default=True,
    help="Two bytes that catch damage or a wrong seed; the same at both ends.  [default: on]",
)
_limit_option = click.option(
    "--max-elements", default=MAX_ELEMENTS, help="Refuse a larger sample.  [default: 2^28]"
)


@click.command()
@click.argument("q", type=_INPUT)
@click.argument("output", type=_OUTPUT)
@_seed_option
@click.option("--family", metavar="NAME", help=f"q's family: {FAMILY_NAMES}.")
@click.option("--scale", type=float, help="q's scale, if Q has none.")
@prior_options
@click.option(
    "--method", type=click.Choice(("auto", *METHODS), case_sensitive=False), default="auto"
)
@click.option(
    "--tolerance", default=0.01, show_default=True, help="Total variation a block; 0 is exact."
)
@click.option("--backend", type=click.Choice(BACKENDS, case_sensitive=False), default="auto")
@click.option("--threads", type=int, help="[default: all cores]")
@_checksum_option
@click.option("--sample", type=_OUTPUT, help="Also save what the receiver gets, as .npy or .npz.")
@click.option("--progress/--no-progress", default=None, help="[default: on a terminal]")
@json_option
def encode(
    q: Path,
    output: Path,
    family: str | None,
    scale: float | None,
    prior: str,
    prior_family: str | None,
    sample: Path | None,
    progress: bool | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Code a sample of the distribution in Q as the message OUTPUT.

    Q is a .npz file of named parameters, such as loc and scale, or a .npy file of means.
    """
    for path in output, sample:
        refuse_to_overwrite(path, q, prior)
    if output.suffix.lower() in (".npy", ".npz"):
        raise click.UsageError(f"{output} would hold a message, not an array: try a name in .bin")
    if sample is not None:
        require_array_suffix(sample)
    target, p = read_distribution(q, family, "--family", scale), read_prior(prior, prior_family)
    # The files are opened first, so that a bad path fails before the long part.
    with ExitStack() as stack:
        message_file = stack.enter_context(atomic_write(output))
        sample_file = stack.enter_context(atomic_write(sample)) if sample else None
        report = stack.enter_context(progress_bar("encoding", progress))
        start = time.perf_counter()
        message = codec.encode_sample(target, p, **options, progress=report)
        seconds = time.perf_counter() - start
        message_file.write(message.data)
        if sample and sample_file:
            write_sample(sample_file, sample, message.sample)
    size, kl_bytes = len(message.data), message.kl_bits / 8
    result = {
        "output": str(output),
        "shape": message.sample.shape,
        "bytes": size,
        "kl_bits": message.kl_bits,
        "bias": message.bias,
        "seconds": seconds,
    }
    ratio = f" ({size / kl_bytes:.2f} x)" if kl_bytes >= 1 else ""
    bias = f"bias at most {message.bias:.2g} a block" if message.bias else "exact"
    show(as_json, result, [f"{output}: {size} bytes for a KL of {kl_bytes:.1f}{ratio}, {bias}"])


@click.command()
@click.argument("message", type=_INPUT)
@click.argument("output", type=_OUTPUT)
@_seed_option
@prior_options
@_checksum_option
@_limit_option
@json_option
def decode(message: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Save the sample in MESSAGE as OUTPUT: a .npy file, or a .npz file with the key `sample`."""
    require_array_suffix(output)
    refuse_to_overwrite(output, message, options["prior"])
    with atomic_write(output) as file:
        sample = _read(codec.decode_sample, message, **options)
        write_sample(file, output, sample)
    result = {"output": str(output), "shape": sample.shape, "dtype": str(sample.dtype)}
    show(as_json, result, [f"{output}: {sample.dtype}, shape {sample.shape}"])


@click.command()
@click.argument("message", type=_INPUT)
@_seed_option
@prior_options
@_checksum_option
@_limit_option
@json_option
def inspect(message: Path, as_json: bool, **options: Any) -> None:
    """Show the methods and blocks of MESSAGE, and where its bits went."""
    report = _read(codec.inspect_message, message, **options)
    total = round(sum(report.bits.values()))
    lines = [f"{message}: {total // 8} bytes, format {report.version}, shape {report.shape}", ""]
    lines.append(f"{'method':<12}{'coordinates':>12}{'blocks':>8}")
    lines += [f"{p.method:<12}{p.coordinates:>12}{p.blocks or '-':>8}" for p in report.parts]
    lines += ["", f"{'spent on':<12}{'bits':>12}{'share':>8}"]
    lines += [f"{use:<12}{bits:>12.1f}{bits / total:>8.1%}" for use, bits in report.bits.items()]
    show(as_json, {"bytes": total // 8, **asdict(report)}, lines)


def _read(
    parse: Callable[..., _Result],
    message: Path,
    prior: str,
    prior_family: str | None,
    **options: Any,
) -> _Result:
    p = read_prior(prior, prior_family)
    try:
        return parse(message.read_bytes(), p, **options)
    except codec.DecodeError as error:
        raise codec.DecodeError(f"{message}: {error}") from None
