"""Send a photo as the steps of a reverse diffusion: every frame makes it sharper.

Step t sends z_t = x + noise of a smaller scale than the step before. q is the exact law of z_t
given the last z and x. p is the receiver's guess at it, made with a denoiser. Here that is a
Wiener filter; a diffusion model's network would take its place.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import spectrum
from PIL import Image

import codec
from codec.files import atomic_write


class Diffusion:
    """The state that both ends keep alike."""

    def __init__(self, levels: bytes) -> None:
        self.variances = spectrum.variances_of(levels)
        self.z, self.noise = np.zeros(()), np.inf

    def estimate(self) -> np.ndarray:
        return spectrum.denoise(self.z, self.noise, self.variances)

    def towards(self, x: np.ndarray, noise: float, doubt: np.ndarray | float = 0.0) -> codec.Normal:
        """The law of the next z, if the clean coefficients are x give or take a variance."""
        kept = (noise / self.noise) ** 2
        variance = noise**2 * (1 - kept) + (1 - kept) ** 2 * doubt
        return codec.Normal(kept * self.z + (1 - kept) * x, np.sqrt(variance))

    def prior(self, noise: float) -> codec.Normal:
        return self.towards(self.estimate(), noise, 1 / (1 / self.variances + self.noise**-2))


def send(
    x: np.ndarray, levels: bytes, noises: list[float], seed: int
) -> Iterator[tuple[bytes, float]]:
    """Each frame, with its KL in bits."""
    state, encoder = Diffusion(levels), codec.StreamEncoder(seed)
    for noise in noises:
        step = encoder.encode(state.towards(x, noise), state.prior(noise))
        state.z, state.noise = step.sample, noise
        yield encoder.flush(), step.kl_bits


def run(photo: Path, folder: Path, noises: list[float], seed: int) -> None:
    pixels = spectrum.read_photo(photo)
    x = spectrum.to_coefficients(pixels)
    levels = spectrum.fit_levels(x)
    folder.mkdir(parents=True, exist_ok=True)
    state, decoder = Diffusion(levels), codec.StreamDecoder(seed)
    size, kl_bytes, pictures = len(levels), 0.0, []
    print(f"Totals so far; the bytes include {len(levels)} for the model's variances.")
    print("noise   bytes      KL  PSNR, dB")
    for noise, (frame, kl_bits) in zip(noises, send(x, levels, noises, seed), strict=True):
        decoder.feed(frame)
        state.z, state.noise = decoder.decode(state.prior(noise)), noise
        pictures.append(spectrum.to_pixels(state.estimate(), *pixels.shape[:2]))
        size, kl_bytes = size + len(frame), kl_bytes + kl_bits / 8
        psnr = spectrum.psnr(pixels, pictures[-1])
        print(f"{noise:5g} {size:7} {kl_bytes:7.0f} {psnr:9.2f}", flush=True)
    decoder.finish()
    strip = folder / f"{photo.stem}-progressive.png"
    with atomic_write(strip) as file:
        Image.fromarray(np.hstack(pictures)).save(file, "PNG")
    print(f"Wrote {strip}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, nargs="?", default=spectrum.PARROT)
    parser.add_argument("--noises", type=float, nargs="+", default=[200, 70, 25, 8])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out"), help="a folder (default: out)")
    options = parser.parse_args()
    if not (np.diff([1e6, *options.noises, 1e-6]) < 0).all():
        parser.error("--noises must fall, from under 1e6 to over 1e-6")
    try:
        run(options.photo, options.out, options.noises, options.seed)
    except (codec.CodecError, OSError, Image.DecompressionBombError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
