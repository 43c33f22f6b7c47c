"""What an eavesdropper learns: fresh attackers, trained on a frozen model, on held-out images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from codec.errors import ArgumentError
from codec.jscc.attribute.from_photo import at_one_size
from codec.jscc.attribute.model import Model
from codec.jscc.attribute.protections import random_pad
from codec.jscc.attribute.trainer import quality_of, through_channel
from codec.jscc.photo.model import PhotoModel
from codec.learn.audit.attackers import SMALL, STRONG, Attacker, train_attacker, train_readers
from codec.learn.audit.leakage import Leakage, require_two_labels
from codec.learn.audit.metrics import Accuracy, Quality
from codec.learn.data.datasets import BATCH_SIZE, Dataset, LabelledImages
from codec.learn.data.torch_datasets import AnyDataset, as_dataset
from codec.learn.training.loop import seeded
from codec.util.checks import require_choice

_THUMBNAIL_SIDE = 14
_READER = Attacker((256,), epochs=5, rate=2e-3)


def _symbols(model: Model, heard: Tensor) -> Tensor:
    return heard


def _guessed_code(model: Model, heard: Tensor) -> Tensor:
    return model.protection.reveal(heard, random_pad())


def _guessed_image(model: Model, heard: Tensor) -> Tensor:
    """The symbols, and the codeword and image that a guessed key makes of them."""
    code = _guessed_code(model, heard)
    images = model.synthesise(code)
    size = [min(side, _THUMBNAIL_SIDE) for side in images.shape[2:]]
    return torch.cat([heard, code, adaptive_avg_pool2d(images, (size[0], size[1])).flatten(1)], 1)


def _forge(model: Model, codes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """New examples: each public part decoded with another image's private part, and encoded again.

    A model fitted to hide the training images' labels may still show those of new images.
    """
    donors = torch.randperm(len(codes)).to(codes.device)
    public, private = model.coder.parts(codes)
    mixed = torch.split(torch.cat([public, private[donors]], dim=1), BATCH_SIZE)
    images = (model.synthesise(model.protection.noiseless(part)) for part in mixed)
    return torch.cat([model.codewords(batch) for batch in images]), labels[donors]


ATTACKERS: dict[str, tuple[Attacker, Callable[[Model, Tensor], Tensor]]] = {
    "paper": (SMALL, _symbols),
    "paper-guess": (SMALL, _guessed_code),
    "strong": (STRONG, _symbols),
    "decoder": (Attacker((256, 256), epochs=10, rate=2e-3, batch_size=256), _guessed_image),
    "forger": (STRONG, _symbols),
}


@dataclass(frozen=True)
class Audit:
    """Each attacker's accuracy on the test images at `snr_db`, and the largest class's share.

    Accuracy is blind to a rare class. `leakage` has the measures that are not.
    """

    snr_db: float
    attackers: dict[str, Accuracy]
    majority: Accuracy
    leakage: Leakage = field(default_factory=Leakage)

    @property
    def leaks(self) -> bool:
        """Whether any attacker beat chance. With no leak, at most 1 audit in 200 says so.

        It raises if the test images are too few for any leak to show.
        """
        return self.leakage.leaks

    @property
    def strongest(self) -> tuple[str, Accuracy]:
        return max(self.attackers.items(), key=lambda item: item[1].rate)


def check_attackers(names: Sequence[str]) -> None:
    if isinstance(names, str) or not names:
        raise ArgumentError("attackers must be a list of one or more names")
    for name in names:
        require_choice(name, "an attacker", ATTACKERS)


def check_images(model: Model, images: LabelledImages) -> None:
    if isinstance(model, PhotoModel):
        raise ArgumentError("this needs a model of one size: `evaluate_photos` is for photos")
    height, width = images.pixels.shape[2:]
    if (height, width) != (model.config.height, model.config.width):
        expected = f"{model.config.width} x {model.config.height}"
        raise ArgumentError(f"the images are {width} x {height}, but the model takes {expected}")


class Auditor:
    """Encodes a data set once, for audits at several SNRs."""

    def __init__(self, model: Model, dataset: Dataset, seed: int = 0, progress: bool = False):
        check_images(model, dataset.test)
        require_two_labels(dataset.train.labels, "training")
        require_two_labels(dataset.test.labels, "test")
        self.model, self.dataset = model, dataset.to(model.device)
        self.seed, self.progress = seed, progress
        parts = self.dataset.train, self.dataset.validation, self.dataset.test
        self.train, self.validation, self.test = (part.map(model.codewords) for part in parts)

    def audit(self, snr_db: float, attackers: Sequence[str]) -> Audit:
        if not self.model.config.is_split:  # there are no parts to exchange
            attackers = ["strong" if name == "forger" else name for name in attackers]
        labels, scores, logits = self.dataset.test.labels, {}, {}
        for name in dict.fromkeys(attackers):
            guesses, logits[name] = self._attack(name, snr_db)
            scores[name] = Accuracy.of(guesses, labels)
        leakage = Leakage.of(logits, labels, seed=self.seed)
        return Audit(snr_db, scores, Accuracy.of_majority(labels), leakage)

    @torch.no_grad()
    def _attack(self, name: str, snr_db: float) -> tuple[Tensor, Tensor]:
        """Her guesses for the test images, and her logits if all classes count alike."""
        model, dataset, channel = self.model, self.dataset, self.model.channel(snr_db)
        attacker, features = ATTACKERS[name]
        examples, labels = self.train, dataset.train.labels
        if name == "forger":
            with seeded(self.seed, "forgeries"):
                examples, labels = _forge(model, examples, labels)

        def observe(codes: Tensor) -> Tensor:
            return features(model, model.protection.hide(codes, random_pad(), channel))

        with seeded(self.seed, "held-out noise"):
            held, scored = (
                torch.cat([*map(observe, torch.split(codes, BATCH_SIZE))])
                for codes in (self.validation, self.test)
            )
        readers = train_readers(
            attacker,
            lambda indices: observe(examples[indices]),
            labels,
            (held, dataset.validation.labels),
            len(dataset.classes),
            seed=self.seed,
            title=f"{name} attacker at {snr_db:g} dB" if self.progress else None,
        )
        return readers.accurate(scored).argmax(dim=1), readers.balanced(scored)


def audit(
    model: Model | PhotoModel,
    dataset: AnyDataset,
    snr_db: float | None = None,
    *,
    attackers: Sequence[str] = tuple(ATTACKERS),
    seed: int = 0,
    progress: bool = False,
) -> Audit:
    """Attack the symbols that Eve hears at `snr_db`, by default the SNR she had in training.

    An attacker gets the training images' labels, and their symbols with a new pad and new noise
    each time. She keeps her best epoch on the validation images.
    """
    check_attackers(attackers)
    dataset = as_dataset(dataset)
    if isinstance(model, PhotoModel):
        model = at_one_size(model, *dataset.test.pixels.shape[2:])
    snr_db = model.config.eve_snr_db if snr_db is None else snr_db
    return Auditor(model, dataset, seed, progress).audit(snr_db, attackers)


def bob_psnr(model: Model, images: LabelledImages, snr_db: float, *, seed: int = 0) -> float:
    """The key holder's PSNR, from the pooled squared error."""
    return bob_quality(model, images, snr_db, seed=seed).pooled


def bob_quality(model: Model, images: LabelledImages, snr_db: float, *, seed: int = 0) -> Quality:
    """The key holder's PSNR, pooled and as the mean of each image's."""
    check_images(model, images)
    channel = model.channel(snr_db)
    with seeded(seed, "bob"):
        return quality_of(images.to(model.device), lambda x: through_channel(model, x, channel))


def keyless_view(model: Model, images: Tensor, snr_db: float) -> Tensor:
    """What the decoder shows of `images` to someone without the key."""
    heard = model.protection.hide(model.codewords(images), random_pad(), model.channel(snr_db))
    return model.reconstruct(heard, None)


@torch.no_grad()
def legibility(model: Model, dataset: Dataset, snr_db: float, *, seed: int = 0) -> Accuracy:
    """How often a classifier trained on the original images reads the content without the key."""
    dataset = dataset.to(model.device)
    train, validation, test = dataset.train, dataset.validation, dataset.test
    if train.content is None or validation.content is None or test.content is None:
        raise ArgumentError("legibility needs images with content labels")
    read = train_attacker(
        _READER,
        lambda indices: train[indices].images().flatten(1),
        train.content,
        (validation.images().flatten(1), validation.content),
        int(train.content.max()) + 1,
        seed=seed,
    )
    with seeded(seed, "keyless"):
        guesses = test.map(lambda images: read(keyless_view(model, images, snr_db).flatten(1)))
    return Accuracy.of(guesses, test.content)
