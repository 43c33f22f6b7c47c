"""The photo model's quality on a folder, against SNR and ratio, beside the separate scheme's."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from codec.channels import AWGN, Rayleigh
from codec.jscc import separate
from codec.jscc.photo.layout import checked_ratio, checked_snr
from codec.jscc.photo.link import Link, Score
from codec.jscc.photo.model import RATIO, SNR_DB, PhotoModel
from codec.keys import KEY_BYTES, NONCE_BYTES
from codec.learn.audit.metrics import Quality, psnr
from codec.learn.data.folders import list_images
from codec.learn.data.images import one_plane_if_grey, read_image
from codec.learn.training.loop import seeded
from codec.util.checks import checked_integer
from codec.util.files import StrPath

SNRS_DB = (-2.0, 1.0, 4.0, 7.0, 10.0, 13.0, 16.0, 19.0, 22.0)
RATIOS = (1 / 48, 1 / 24, 1 / 16, 1 / 12, 1 / 8, 1 / 6)

_LADDER = [
    *(separate.Setting("AVIF", 10, shrink) for shrink in (8, 4, 2)),
    *(separate.Setting("AVIF", quality) for quality in (5, 15, 27, 40, 52, 65, 80, 92, 100)),
]
_KEY = bytes(KEY_BYTES)  # Nothing leaves this process, and a seed should repeat its figures.
_LEAST_ERROR = 1e-10  # of a photo that comes back exactly, whose PSNR would spoil every mean


@dataclass(frozen=True)
class PhotoRow:
    """Means over the photos at one setting. `ms_ssim` leaves out those too small to have one."""

    snr_db: float
    ratio: float
    psnr: Quality
    ms_ssim: float | None
    separate_psnr: float


@dataclass(frozen=True)
class PhotoEvaluation:
    """A sweep of the SNR at one ratio, and one of the ratio at one SNR, over the files `photos`."""

    by_snr: list[PhotoRow]
    by_ratio: list[PhotoRow]
    photos: list[Path]
    fading: bool


def evaluate_photos(
    model: PhotoModel,
    folder: StrPath,
    *,
    snrs_db: Sequence[float] = SNRS_DB,
    ratios: Sequence[float] = RATIOS,
    fading: bool = False,
    sample: int = 100,
    seed: int = 0,
    progress: bool = False,
) -> PhotoEvaluation:
    """Send up to `sample` photos of a folder, each at its own size, under the cipher.

    The SNRs are swept at a ratio of 1/16 and the ratios at 10 dB. If only one SNR or one ratio is
    given, the other sweep is made at that.
    """
    snrs_db = sorted(set(map(checked_snr, snrs_db)))
    ratios = sorted(set(map(checked_ratio, ratios)))
    by_snr = [(snr_db, ratios[0] if len(ratios) == 1 else RATIO) for snr_db in snrs_db]
    by_ratio = [(snrs_db[0] if len(snrs_db) == 1 else SNR_DB, ratio) for ratio in ratios]
    paths = _spread_sample(Path(folder), checked_integer(sample, "sample", 1))
    found: dict[tuple[float, float], list[tuple[Score, float]]] = {s: [] for s in by_snr + by_ratio}
    for number, path in enumerate(tqdm(paths, "photos", disable=None if progress else True)):
        photo = one_plane_if_grey(read_image(path, flatten=True))
        ladder = _Ladder(photo)
        for (snr_db, ratio), results in found.items():
            link = Link(model, photo, snr_db, ratio, _KEY, number.to_bytes(NONCE_BYTES))
            with seeded(seed, "noise", number):
                heard = (Rayleigh if fading else AWGN)(snr_db)(link.send())
            bound = ladder.psnr(separate.budget_bytes(heard.shape[1], snr_db))
            results.append((Score.of(photo, link.receive(heard)), bound))
    rows = {setting: _row(*setting, results) for setting, results in found.items()}
    return PhotoEvaluation([rows[s] for s in by_snr], [rows[s] for s in by_ratio], paths, fading)


class _Ladder:
    """The PSNR that AVIF gives one photo for any number of bytes, between a dozen real files."""

    def __init__(self, photo: Tensor) -> None:
        photo = photo.expand(3, -1, -1)
        colour = torch.stack([plane.float().mean() for plane in photo]).round().byte()
        rungs = [(0, psnr(photo, colour.view(3, 1, 1)))]
        for number, setting in enumerate(_LADDER):
            seen, size = separate.send(photo, setting, _KEY, number.to_bytes(8) + bytes(8))
            rungs.append((size, psnr(photo, seen)))
        sizes, psnrs = np.array(sorted(rungs)).T
        self._log_sizes = np.log1p(sizes)
        self._psnrs = np.maximum.accumulate(psnrs).clip(max=-10 * np.log10(_LEAST_ERROR))

    def psnr(self, budget: int) -> float:
        return float(np.interp(np.log1p(budget), self._log_sizes, self._psnrs))


def _spread_sample(folder: Path, count: int) -> list[Path]:
    paths = list_images(folder)[0]
    count = min(count, len(paths))
    return [folder / paths[number * len(paths) // count] for number in range(count)]


def _row(snr_db: float, ratio: float, results: list[tuple[Score, float]]) -> PhotoRow:
    errors = torch.tensor([10 ** (-score.psnr / 10) for score, _ in results]).clamp(_LEAST_ERROR)
    similarities = [score.ms_ssim for score, _ in results if score.ms_ssim is not None]
    return PhotoRow(
        snr_db,
        ratio,
        Quality.of_errors(errors),
        statistics.fmean(similarities) if similarities else None,
        statistics.fmean(bound for _, bound in results),
    )
