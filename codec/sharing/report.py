"""An audit as a table and a grid of pictures."""

import torch
from PIL import Image, ImageDraw
from torch import Tensor

from codec.learn.audit.leakage import Leakage
from codec.learn.audit.metrics import Accuracy
from codec.learn.audit.reports import markdown_table, write_folder
from codec.learn.data.images import from_pillow, image_bytes, to_pillow
from codec.sharing.auditing import NEIGHBOURS, Audit
from codec.util.files import StrPath

_LEAST_SIDE = 56
_CAPTION_HEIGHT = 16
FILES = "report.md", "grid.png"

_Measures = dict[str, dict[str, object]]


def write_report(folder: StrPath, audit: Audit) -> str:
    """Write report.md and grid.png, and return the tables."""
    tables = _tables(audit)
    text = f"{tables}\n\n![Originals, the key holder and the attackers](grid.png)\n"
    grid = image_bytes("grid.png", picture_grid(audit.pictures))
    write_folder(folder, FILES, (text, grid))
    return tables


def picture_grid(rows: dict[str, Tensor]) -> Tensor:
    """Each batch of images in a row, under its name."""
    strips = []
    for name, images in rows.items():
        zoom = -(-_LEAST_SIDE // min(images.shape[2:]))
        strip = torch.cat(list(images), dim=2).repeat_interleave(zoom, 1).repeat_interleave(zoom, 2)
        caption = Image.new("RGB", (strip.shape[2], _CAPTION_HEIGHT), "white")
        ImageDraw.Draw(caption).text((2, 2), name, fill="black")
        strips += [from_pillow(caption), from_pillow(to_pillow(strip))]
    return torch.cat(strips, dim=1)


def _tables(audit: Audit) -> str:
    config, sealed = audit.model.config, audit.sealed
    lengths: dict[str, object] = {
        name: f"always {met[0]}" if len(met) == 1 else f"LEAKS: from {met[0]} to {met[-1]}"
        for name, met in sealed.lengths.items()
    }
    without_key = {"length, bytes": lengths} | _reading(sealed.labels, sealed.leakage)
    pictures: _Measures = {
        "PSNR, dB": {name: f"{value:.2f}" for name, value in audit.psnr.items()},
        "images' mean PSNR, dB": {name: f"{value:.2f}" for name, value in audit.mean_psnr.items()},
    }
    everything: _Measures = {
        **pictures,
        "support found, %": {"chance": f"{audit.chance:.1f}", **audit.support},
        **_reading(audit.labels, audit.leakage),
        f"search, recall in {NEIGHBOURS}": dict(audit.recall),
    }
    with_key: _Measures = {"bytes": dict(audit.sizes)}
    for measure, results in everything.items():
        own = [name for name in results if name.endswith("key holder")]
        with_key[measure] = {name: results.pop(name) for name in own}
    parts = [
        f"# Audit of model {audit.model.digest[:4].hex()}",
        f"{config.groups} group(s) of {config.length}, sparsity {config.sparsity}, decoy ratio"
        f" {audit.decoy_ratio:.3g}; {audit.images:,} test images. The model trained for"
        f" {audit.model.recipe.epochs} epoch(s) and the reconstruction attacker for"
        f" {audit.attack.epochs}. A better attacker may learn more.",
        "## With no key: sealed files and signals",
        _table(without_key),
        _verdict(sealed.leakage),
        "## With the search key, or of public files",
        _table(everything),
        _verdict(audit.leakage),
        "## With the key",
        _table(with_key),
    ]
    return "\n\n".join(parts)


def _reading(labels: dict[str, Accuracy], leakage: Leakage) -> _Measures:
    return {
        "label read": dict(labels),
        "label read, balanced accuracy": dict(leakage.balanced_accuracy),
        "label read, AUC": dict(leakage.auc),
    }


def _table(measures: _Measures) -> str:
    rows = ([measure, *result] for measure, each in measures.items() for result in each.items())
    return markdown_table(["measure", "of", "result (95% interval)"], rows)


def _verdict(leakage: Leakage) -> str:
    if not leakage.auc:
        return "Whether a label leaks is unknown: the images have none."
    return f"{leakage}."
