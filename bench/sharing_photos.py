"""The fully convolutional model: Kodak beside JPEG, and the cost of packing large photos.

    python -m bench.sharing_photos BSDS500_FOLDER KODAK_FOLDER RUNS_FOLDER

Models are kept in RUNS_FOLDER and trained only if they are missing.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
from bisect import bisect_right
from itertools import product
from pathlib import Path

import torch
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from PIL import Image

from bench.sharing import KEY, verdict
from codec import sharing
from codec.keys import write_key
from codec.learn.audit.metrics import psnr_of_error
from codec.learn.data.images import from_pillow, read_image, to_pillow
from codec.util.images.formats import SUFFIXES

SPARSITIES = (128, 256, 512)
SIZES = ((64, 64), (3000, 2000), (4242, 2828), (6000, 4000))
COMMAND = [sys.executable, "-c", "from codec.cli.share import share; share()"]


def trained(bsds: Path, runs: Path, sparsity: int) -> Path:
    path = runs / f"photos-{sparsity}.safetensors"
    if not path.exists():
        options = ["--sparsity", str(sparsity), "--epochs", "3", "--bfloat16"]
        subprocess.run([*COMMAND, "train", bsds, path, *options], check=True)
    return path


def quality(photos: list[torch.Tensor], seen: list[torch.Tensor]) -> float:
    errors = [(a / 255 - b).square().mean() for a, b in zip(photos, seen, strict=True)]
    return psnr_of_error(float(torch.stack(errors).mean()))


def bits_per_pixel(photos: list[torch.Tensor], files: list[bytes]) -> float:
    return 8 * sum(map(len, files)) / sum(photo[0].numel() for photo in photos)


def encrypted(files: list[bytes]) -> list[bytes]:
    return [AESSIV(2 * KEY).encrypt(data, None) for data in files]


def jpeg(photos: list[torch.Tensor], budget: float) -> str:
    """Encrypted JPEG at the highest quality setting within `budget` bits per pixel."""

    def at(setting: int) -> list[bytes]:
        files = [io.BytesIO() for _ in photos]
        for photo, file in zip(photos, files, strict=True):
            to_pillow(photo).save(file, "JPEG", quality=setting, optimize=True)
        return [file.getvalue() for file in files]

    def rate(setting: int) -> float:
        return bits_per_pixel(photos, encrypted(at(setting)))

    setting = max(1, bisect_right(range(1, 101), budget, key=rate))
    seen = [from_pillow(Image.open(io.BytesIO(data))) / 255 for data in at(setting)]
    return f"{quality(photos, seen):.2f} dB at {rate(setting):.3f} bpp"


def kodak(model: sharing.Model, photos: list[torch.Tensor]) -> None:
    kinds = {
        "sealed": [model.share(photo, KEY) for photo in photos],
        "public": [model.share(photo, KEY, public=True, owner=KEY) for photo in photos],
        "sealed, no decoys": [model.share(photo, KEY, decoy_ratio=0) for photo in photos],
    }
    blurred = quality(photos, [model.preview(data) for data in kinds["public"]])
    growth = max(len(a) / len(b) for a, b in zip(kinds["sealed"], kinds["public"], strict=True))
    print(
        f"sparsity {model.config.sparsity}: preview {blurred:.2f} dB; a sealed file is at most"
        f" {growth:.3f} times its public one, {verdict(growth <= 1.25)}"
    )
    for name, files in kinds.items():
        holder = quality(photos, [model.recover(data, KEY) for data in files])
        rate = bits_per_pixel(photos, files)
        print(f"  {name}: {holder:.2f} dB at {rate:.3f} bpp; encrypted JPEG {jpeg(photos, rate)}")


def cost(*arguments: object) -> tuple[float, float]:
    """Processor seconds and peak gigabytes of a command, in a process of its own."""
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"codec share {arguments[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def large_photos(model: Path, photo: Image.Image) -> None:
    """Mosaics of `photo`. The smallest gives the cost of starting, which is taken off the rest."""
    with tempfile.TemporaryDirectory() as scratch:
        image, packed, key = (Path(scratch, name) for name in ("photo.bmp", "photo.share", "key"))
        write_key(key, KEY)
        options, start = ("--model", model, "--key-file", key, "--force"), None
        for width, height in SIZES:
            mosaic = Image.new("RGB", (width, height))
            for corner in product(range(0, width, photo.width), range(0, height, photo.height)):
                mosaic.paste(photo, corner)
            mosaic.save(image)
            del mosaic
            seconds, peak = cost("pack", image, packed, *options, "--min-psnr=0")
            if start is None:
                start = seconds
                continue
            megapixels = width * height / 1e6
            print(
                f"{megapixels:.0f} megapixels: pack {(seconds - start) / megapixels:.3f} s each,"
                f" {peak:.2f} GB ({verdict(peak < 2)});"
                f" unpack {cost('unpack', packed, image, *options)[1]:.2f} GB",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "bsds500", "kodak", "runs":
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    arguments.runs.mkdir(parents=True, exist_ok=True)
    models = [trained(arguments.bsds500, arguments.runs, sparsity) for sparsity in SPARSITIES]
    paths = sorted(path for path in arguments.kodak.iterdir() if path.suffix.lower() in SUFFIXES)
    # First, because a child's peak memory starts from this process's.
    large_photos(models[1], to_pillow(read_image(paths[0])))
    photos = [read_image(path) for path in paths]
    for path in models:
        kodak(sharing.load(path), photos)


if __name__ == "__main__":
    main()
