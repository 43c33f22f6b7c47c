"""An evaluation of the photo model as tables and a figure in a folder."""

from matplotlib.figure import Figure

from codec.jscc.photo.evaluation import PhotoEvaluation, PhotoRow
from codec.jscc.photo.layout import ratio_text
from codec.learn.audit.reports import csv_table, markdown_table, png_of, write_folder
from codec.util.files import StrPath

FILES = "report.md", "quality.csv", "quality.png"
_HEADER = ["SNR, dB", "ratio", "mean PSNR, dB", "pooled PSNR, dB", "MS-SSIM", "separate bound, dB"]
_CSV_HEADER = ["snr_db", "ratio", "mean_psnr_db", "pooled_psnr_db", "ms_ssim", "separate_psnr_db"]


def write_report(folder: StrPath, evaluation: PhotoEvaluation) -> None:
    contents = _markdown(evaluation), _csv(evaluation), png_of(_figure(evaluation), dpi=100)
    write_folder(folder, FILES, contents)


def table(evaluation: PhotoEvaluation) -> str:
    cells = (
        [f"{row.snr_db:g}", ratio_text(row.ratio), *_figures(row)] for row in _rows(evaluation)
    )
    return markdown_table(_HEADER, cells)


def _rows(evaluation: PhotoEvaluation) -> list[PhotoRow]:
    return list(dict.fromkeys(evaluation.by_snr + evaluation.by_ratio))


def _figures(row: PhotoRow) -> list[str]:
    similarity = "" if row.ms_ssim is None else f"{row.ms_ssim:.4f}"
    return [
        f"{row.psnr.mean:.2f}",
        f"{row.psnr.pooled:.2f}",
        similarity,
        f"{row.separate_psnr:.2f}",
    ]


def _markdown(evaluation: PhotoEvaluation) -> str:
    channel = "Rayleigh" if evaluation.fading else "Gaussian"
    sections = [
        f"# {len(evaluation.photos)} photos over a {channel} channel, under the rotation cipher",
        "The mean PSNR is the mean of each photo's own. The separate scheme's bound is the same"
        " mean for AVIF, AES and an ideal code at the Gaussian channel's capacity, with free"
        " headers. It must know the SNR beforehand, and delivers nothing below it.",
        table(evaluation),
        "![PSNR against SNR and against ratio](quality.png)",
    ]
    return "\n\n".join(sections) + "\n"


def _csv(evaluation: PhotoEvaluation) -> str:
    cells = ([f"{row.snr_db:g}", f"{row.ratio:.6f}", *_figures(row)] for row in _rows(evaluation))
    return csv_table(_CSV_HEADER, cells)


def _figure(evaluation: PhotoEvaluation) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    snrs, ratios = [r.snr_db for r in evaluation.by_snr], [r.ratio for r in evaluation.by_ratio]
    for axes, at, rows in (left, snrs, evaluation.by_snr), (right, ratios, evaluation.by_ratio):
        axes.plot(at, [row.psnr.mean for row in rows], "o-", label="this model")
        axes.plot(at, [row.separate_psnr for row in rows], "s--", label="separate scheme's bound")
        axes.grid(alpha=0.3)
    left.set(xlabel="SNR, dB", ylabel="mean PSNR, dB")
    right.set(xlabel="bandwidth ratio", xscale="log")
    right.set_xticks(ratios, list(map(ratio_text, ratios)))
    right.minorticks_off()
    if evaluation.by_snr and evaluation.by_ratio:
        left.set_title(f"at a ratio of {ratio_text(evaluation.by_snr[0].ratio)}")
        right.set_title(f"at {evaluation.by_ratio[0].snr_db:g} dB")
    left.legend()
    return figure
