"""Attackers with no key at all, who read a label from real files and signals.

Against sealed ones they should find nothing. That is a check on the code, not a proof of the
ciphers.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from codec.learn.audit.attackers import train_readers
from codec.learn.audit.leakage import Leakage
from codec.learn.audit.metrics import Accuracy
from codec.learn.data.datasets import LabelledImages
from codec.learn.training.loop import seeded
from codec.sharing.attacks.networks import classifier
from codec.sharing.attacks.releases import Releases
from codec.sharing.config import Recipe
from codec.sharing.datasets import with_channels

MOST_KNOWN, MOST_FOR_VALIDATION = 4000, 1000  # images that an attacker seals for herself
_BYTES_AT_EACH_END = 128
_MOST_SYMBOLS = 1024


@dataclass(frozen=True)
class Keyless:
    """What the sealed files and signals of the test images, all of one size, gave away.

    `lengths` has the different lengths in bytes that were met. `labels` is empty, and `leakage`
    not measured, for unlabelled images.
    """

    lengths: dict[str, list[int]] = field(default_factory=dict)
    labels: dict[str, Accuracy] = field(default_factory=dict)
    leakage: Leakage = field(default_factory=Leakage)

    @property
    def leaks(self) -> bool:
        """Whether a length varied, or an attacker read the label better than chance."""
        return any(len(each) > 1 for each in self.lengths.values()) or self.leakage.leaks


@dataclass(frozen=True)
class Seen:
    """Each attacker's `features` [N, ...] of some images, and their `labels`."""

    features: dict[str, Tensor]
    labels: Tensor


def attack_sealed(releases: Releases, recipe: Recipe) -> Keyless:
    """All files have one key, so that an attacker could learn whatever a key repeats."""
    test = _sealed(releases, releases.test.part)
    lengths = {
        "sealed file": test.features["file's length"],
        "sealed signal's header": test.features["header's length"],
    }
    met = {name: sorted(set(each.flatten().long().tolist())) for name, each in lengths.items()}
    if not releases.is_labelled:
        return Keyless(met)
    known, validation = (_sealed(releases, part) for part in _own_images(releases))
    labels, logits = _read_labels(releases, recipe, known, validation, test)
    largest = {"largest class": Accuracy.of_majority(test.labels)}
    return Keyless(met, largest | labels, Leakage.of(logits, test.labels, seed=recipe.seed))


def attack_public_length(
    releases: Releases, recipe: Recipe
) -> tuple[dict[str, Accuracy], dict[str, Tensor]]:
    """The accuracy and the logits of one who sees only how long a public file is."""

    def seen(part: LabelledImages) -> Seen:
        lengths = [[releases.public_bytes(image, releases.decoys)] for image in part.pixels]
        features = torch.tensor(lengths, dtype=torch.float32, device=part.labels.device)
        return Seen({"public file's length": features}, part.labels)

    known, validation = _own_images(releases)
    return _read_labels(releases, recipe, seen(known), seen(validation), seen(releases.test.part))


def _own_images(releases: Releases) -> tuple[LabelledImages, LabelledImages]:
    def some(part: LabelledImages, most: int) -> LabelledImages:
        return part[torch.randperm(len(part))[:most].to(part.labels.device)]

    with seeded(releases.seed, "own images"):
        known = some(releases.train.part, MOST_KNOWN)
        return known, some(releases.validation.part, MOST_FOR_VALIDATION)


def _sealed(releases: Releases, part: LabelledImages) -> Seen:
    model, key, rows = releases.model, releases.key("key"), []
    for pixels in part.pixels:
        image = with_channels(pixels, model.config.channels)
        data = model.share(image, key, decoy_ratio=releases.ratio)
        signal = model.transmit(image, key)
        symbols = signal.symbols[0, :_MOST_SYMBOLS]
        rows.append(
            {
                "file's length": torch.tensor([len(data)]),
                "file's bytes": _bits_at_the_ends(data),
                "header's length": torch.tensor([len(signal.header)]),
                "header's bytes": _bits_at_the_ends(signal.header),
                "symbols": torch.cat([symbols, symbols.abs()]),
            }
        )
    device = part.labels.device
    features = {name: torch.stack([row[name] for row in rows]).to(device) for name in rows[0]}
    return Seen(features, part.labels)


def _bits_at_the_ends(data: bytes) -> Tensor:
    count = _BYTES_AT_EACH_END
    ends = data[:count].ljust(count, b"\0") + data[-count:].rjust(count, b"\0")
    return torch.from_numpy(np.unpackbits(np.frombuffer(ends, np.uint8)))


def _read_labels(
    releases: Releases, recipe: Recipe, known: Seen, validation: Seen, test: Seen
) -> tuple[dict[str, Accuracy], dict[str, Tensor]]:
    accuracies, logits = {}, {}
    for name, features in known.features.items():
        readers = train_readers(
            classifier(recipe),
            features.float().__getitem__,
            known.labels,
            (validation.features[name].float(), validation.labels),
            len(releases.classes),
            seed=recipe.seed,
            title=name,
        )
        seen = test.features[name].float()
        accuracies[name] = Accuracy.of(readers.accurate(seen).argmax(dim=1), test.labels)
        logits[name] = readers.balanced(seen)
    return accuracies, logits
