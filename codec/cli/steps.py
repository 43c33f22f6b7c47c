"""What `codec decode` and `inspect` make of a `StreamEncoder`'s bytes."""

from dataclasses import asdict
from typing import Any

import numpy as np

import codec
from codec.cli.arrays import Array
from codec.errors import ArgumentError, DecodeError, warn
from codec.format.budget import OPERATIONS_PER_STEP, Budget

_MOST_ROWS = 20


def decode_steps(
    data: bytes, p: Any, seed: int, checksum: bool, partial: bool, **options: Any
) -> Array:
    """All steps, stacked. If `partial`, a fault only ends them, at the last frame that passed."""
    if not checksum:
        raise ArgumentError("a stream always has checks: leave out --no-checksum")
    decoder = codec.StreamDecoder(seed, data, **options)
    samples: list[Array] = []
    budget = Budget(options["max_elements"], len(data))
    try:
        while decoder.ready:
            budget.spend(OPERATIONS_PER_STEP)
            sample = decoder.decode(p)
            budget.allocate(max(sample.size, 1), "a step")
            samples.append(sample)
        decoder.finish()
    except DecodeError as error:
        del samples[decoder.confirmed :]
        if not samples:
            raise
        if not partial:
            raise DecodeError(f"{error}. --partial saves the first {len(samples)} steps") from None
        warn(f"{error}. Only the first {len(samples)} steps are saved")
    if not samples:
        raise DecodeError("the stream has no whole frame")
    if any(sample.shape != samples[0].shape for sample in samples):
        raise DecodeError("the steps differ in shape: read them with codec.StreamDecoder")
    return np.stack(samples)


def _table(title: str, column: str, rows: list[tuple[object, object]]) -> list[str]:
    lines = ["", f"{title:<16}{column:>8}"]
    lines += [f"{name!s:<16}{value!s:>8}" for name, value in rows[:_MOST_ROWS]]
    return lines + [f"and {len(rows) - _MOST_ROWS} more"] * (len(rows) > _MOST_ROWS) if rows else []


def stream_lines(report: codec.StreamReport) -> list[str]:
    """The first is the end of a summary."""
    known = all(frame.steps is not None for frame in report.frames)
    steps = sum(frame.steps or 0 for frame in report.frames) if known else "unknown without p"
    frames: list[tuple[object, object]] = [
        (f"{number}, {frame.size} bytes", frame.steps or "-")
        for number, frame in enumerate(report.frames, 1)
    ]
    return [
        f"a stream; frames: {len(frames)}, steps: {steps}",
        "Its checks need each step's p, and are not tested.",
        *_table("frame", "steps", frames),
        *_table("shape", "steps", list(report.shapes.items())),
        *_table("method", "steps", list(report.methods.items())),
    ]


def stream_fields(report: codec.StreamReport) -> dict[str, Any]:
    """JSON has no tuples for keys."""
    shapes = [{"shape": shape, "steps": steps} for shape, steps in report.shapes.items()]
    return asdict(report) | {"shapes": shapes}
