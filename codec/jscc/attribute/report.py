"""An evaluation as tables and figures in a folder."""

from codec.jscc.attribute import figures
from codec.jscc.attribute.evaluation import Evaluation
from codec.jscc.attribute.model import Model
from codec.learn.audit.metrics import Accuracy, Quality, Rate
from codec.learn.audit.reports import csv_table, markdown_table, png_of, write_folder
from codec.learn.data.datasets import Dataset
from codec.util.files import StrPath

FILES = "report.md", "snr.csv", "snr.png", "reconstructions.png", "subcodewords.png"
_DPI = 120
_CSV_COLUMNS = (
    *("snr_db", "psnr_db", "separate_psnr_db", "attacker", "accuracy", "low", "high", "majority"),
    *("mean_psnr_db", "leaks", "balanced_accuracy", "balanced_low", "balanced_high"),
    *("auc", "auc_low", "auc_high"),
)
_PSNR_TITLES = "pooled PSNR, dB", "mean PSNR, dB"


def write_report(
    folder: StrPath, model: Model, dataset: Dataset, evaluation: Evaluation, *, seed: int = 0
) -> None:
    contents = (
        _markdown(model, evaluation),
        _csv(evaluation),
        png_of(figures.against_snr(evaluation), _DPI),
        png_of(figures.reconstructions(model, dataset, seed), _DPI),
        png_of(figures.subcodewords(model, dataset, seed), _DPI),
    )
    write_folder(folder, FILES, contents)


def summary(model: Model, evaluation: Evaluation) -> list[str]:
    """The main findings, one a line."""
    config = model.config
    bob, found = evaluation.rows[config.bob_snr_db], evaluation.rows[config.eve_snr_db].audit
    name, strongest = found.strongest
    lines = [
        f"Bob at {config.bob_snr_db:g} dB: PSNR {Quality(bob.psnr, bob.mean_psnr)}",
        f"Eve at {config.eve_snr_db:g} dB: {strongest} with the {name} attacker,"
        f" the best of {len(found.attackers)}",
        f"Guessing the largest class: {found.majority.rate:.1%} of {strongest.total} test images",
        str(found.leakage),
    ]
    if evaluation.legibility is not None:
        lines.append(f"Content read at Eve's SNR without the key: {evaluation.legibility}")
    if config.protection == "password":
        lines.append("The learned encryptor is not cryptography.")
    return lines


def _markdown(model: Model, evaluation: Evaluation) -> str:
    attackers = list(evaluation.rows[model.config.eve_snr_db].audit.attackers)
    sweep = markdown_table(
        ["SNR, dB", *_PSNR_TITLES, "separate scheme's bound, pooled", *attackers, "leaks"],
        (
            [f"{snr_db:g}", f"{row.psnr:.2f}", f"{row.mean_psnr:.2f}", f"{row.separate_psnr:.2f}"]
            + [str(row.audit.attackers.get(name, "")) for name in attackers]
            + [row.audit.leakage.verdict]
            for snr_db, row in evaluation.rows.items()
        ),
    )
    leakage = evaluation.rows[model.config.eve_snr_db].audit.leakage
    balanced = markdown_table(
        ["attacker", "balanced accuracy", "AUC"],
        ([name, rate, leakage.auc[name]] for name, rate in leakage.balanced_accuracy.items()),
    )
    files = markdown_table(
        ["coding", "file, bytes", "public part, bytes", "its KL, bytes", *_PSNR_TITLES],
        (
            [
                size.coding,
                f"{size.total_bytes:.1f}",
                f"{size.public_bytes:.1f}",
                "" if size.kl_bits is None else f"{size.kl_bits / 8:.1f}",
                f"{size.psnr:.2f}",
                f"{size.mean_psnr:.2f}",
            ]
            for size in evaluation.files
        ),
    )
    sections = [
        f"# {model.config.scheme}, {model.protection.sent_symbols} real symbols",
        "\n".join(f"- {line}" for line in summary(model, evaluation)),
        "## Against SNR",
        "Each attacker's accuracy has its 95% interval. A better attacker may learn more. The"
        " separate scheme is an image codec, AES and an ideal code at the Gaussian channel's"
        f" capacity, on {evaluation.sample} test images.",
        sweep,
        "![PSNR and accuracy against SNR](snr.png)",
        "## With all classes weighed alike",
        f"At Eve's SNR. Chance is {leakage.chance:.1%} for balanced accuracy and 50% for AUC.",
        balanced,
        "## Files",
        f"Means over {evaluation.sample} test images. Whoever has a file reads its public part"
        " at least as well as Bob does.",
        files,
        "## Pictures",
        "![Reconstructions](reconstructions.png)",
        "![t-SNE of the subcodewords](subcodewords.png)",
    ]
    return "\n\n".join(sections) + "\n"


def _csv(evaluation: Evaluation) -> str:
    lines = []
    for snr_db, row in evaluation.rows.items():
        leakage = row.audit.leakage
        leaks = int(leakage.leaks) if leakage.is_measured else ""
        for name, score in row.audit.attackers.items():
            cells = [snr_db, f"{row.psnr:.3f}", f"{row.separate_psnr:.3f}", name, *_cells(score)]
            cells += [f"{row.audit.majority.rate:.4f}", f"{row.mean_psnr:.3f}", leaks]
            cells += _cells(leakage.balanced_accuracy.get(name)) + _cells(leakage.auc.get(name))
            lines.append(cells)
    return csv_table(_CSV_COLUMNS, lines)


def _cells(score: Accuracy | Rate | None) -> list[str]:
    return [""] * 3 if score is None else [f"{rate:.4f}" for rate in (score.rate, *score.interval)]
