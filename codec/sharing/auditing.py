"""The audit: what the key gives, what the search key gives, and what shows with neither."""

import io
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from codec.learn.audit.attackers import is_uneven, train_readers
from codec.learn.audit.leakage import Leakage
from codec.learn.audit.metrics import Accuracy, mean_psnr, squared_errors
from codec.learn.data.datasets import Dataset
from codec.learn.data.images import to_pillow
from codec.learn.training.loop import seeded
from codec.sharing.attacks.attributes import infer_labels
from codec.sharing.attacks.keyless import Keyless, attack_public_length, attack_sealed
from codec.sharing.attacks.networks import classifier
from codec.sharing.attacks.reconstruction import train_guesser, train_reconstructor
from codec.sharing.attacks.reencoding import reencode
from codec.sharing.attacks.releases import Released, Releases
from codec.sharing.attacks.support import Entries, intersection, simple_attacks
from codec.sharing.config import Recipe
from codec.sharing.datasets import batch_of, with_channels
from codec.sharing.estimates import Estimate
from codec.sharing.model import Model
from codec.sharing.search import descriptors, nearest
from codec.sharing.sparse import restore, values_of
from codec.util.checks import checked_integer

NEIGHBOURS = 10
_PICTURES = 12


@dataclass(frozen=True)
class Audit:
    """Figures on the test images, each under the name of who or what achieved it.

    `sealed` is what shows with no key. All other attackers have the search key, or public files.
    `support` is the percentage of true entries found, of which `chance` needs no skill. `labels`
    is empty for unlabelled images. `recall` is how often an image's nearest neighbour in pixels
    is among the ten that a search returns. `psnr` is pooled, and `mean_psnr` the mean of each
    image's. `leakage` is that of the label to the attackers, with all classes weighed alike.
    """

    model: Model
    decoy_ratio: float
    attack: Recipe
    images: int
    sizes: dict[str, Estimate]
    psnr: dict[str, Estimate]
    chance: float
    support: dict[str, Estimate]
    labels: dict[str, Accuracy]
    recall: dict[str, Accuracy]
    pictures: dict[str, Tensor]
    mean_psnr: dict[str, float] = field(default_factory=dict)
    leakage: Leakage = field(default_factory=Leakage)
    sealed: Keyless = field(default_factory=Keyless)

    @property
    def leaks(self) -> bool:
        """Whether the code with its decoys gave the label away; an error if unmeasured."""
        return self.leakage.leaks


def audit(
    model: Model,
    dataset: Dataset,
    *,
    decoy_ratio: float | None = None,
    recipe: Recipe | None = None,
    files: int = 200,
) -> Audit:
    """Train attackers, by default as long as the model was, and score them on the test images.

    Sizes are those of real files, for `files` test images.
    """
    checked_integer(files, "files", 1, 2**31)
    recipe = recipe or model.recipe
    releases = Releases(model, dataset, decoy_ratio, recipe.seed)
    test, sealed = releases.test, attack_sealed(releases, recipe)
    guesser = train_guesser(releases, recipe)
    attacker = train_reconstructor(releases, recipe, guesser)
    refined = reencode(releases, guesser, attacker)
    originals = releases.images(test)
    views = {
        "key holder": test.map(lambda b: model.network.decode(restore(b.code, model.config))),
        "reconstruction attacker": test.map(lambda b: attacker(b.public).clamp(0, 1)),
        "re-encoding attacker": refined.images,
    }
    with seeded(recipe.seed, "support"):
        guessed = test.map(lambda batch: guesser(batch.public).logits)
        support = support_attacks(
            releases, {"trained network": guessed, "re-encoding": refined.logits}
        )
    shown = slice(None, None, -(-len(test) // _PICTURES))
    with_originals = {"original": originals} | views
    labels, leakage = dict[str, Accuracy](), Leakage()
    if releases.is_labelled:
        labels, leakage = _labels(releases, recipe, with_originals)
    return Audit(
        model,
        releases.ratio,
        recipe,
        len(test),
        _sizes(releases, test.part.pixels[:files]),
        {name: Estimate.of_psnr(squared_errors(originals, view)) for name, view in views.items()},
        100 * releases.chance,
        support,
        labels,
        search_recall(releases),
        {name: view[shown].cpu().clone() for name, view in with_originals.items()},
        {name: mean_psnr(originals, view) for name, view in views.items()},
        leakage,
        sealed,
    )


def support_attacks(releases: Releases, logits: dict[str, Tensor]) -> dict[str, Estimate]:
    """The simple rules, then the networks that gave these `logits`, then pairs of releases."""
    test, known = releases.test, releases.sample()
    entries = Entries.of(test.code.levels, test.public)
    found = simple_attacks(Entries.of(known.code.levels, known.public), entries)
    for name, scores in logits.items():
        found[name] = entries.found(scores[test.public != 0].view(entries.levels.shape))

    pixels = test.part.pixels
    nudges = torch.randint(-1, 2, pixels[:, :1].shape, dtype=torch.int16, device=pixels.device)
    near = releases.encode(replace(test.part, pixels=(pixels + nudges).clamp_(0, 255).byte()))
    for name, released, owner in (
        ("two releases, one owner", test, "owner"),
        ("two releases, two owners", test, "another owner"),
        ("two releases of near-duplicates, one owner", near, "owner"),
    ):
        second = releases.with_decoys_of(released, owner).public
        found[name] = intersection(test.code.levels, test.public, second)
    return found


def search_recall(releases: Releases) -> dict[str, Accuracy]:
    """Each test image is a query among the others."""
    test, model = releases.test, releases.model
    if len(test) <= NEIGHBOURS + 1:
        return {}
    pixels = releases.images(test).flatten(1)
    truth = nearest(pixels, pixels, 1, skip_own=True)

    def previews(batch: Released) -> Tensor:
        values = model.network.keyless(values_of(batch.public, model.config))
        return descriptors(model.network.decode(values), model.config)

    files = test.map(previews)
    clean = test.map(lambda batch: descriptors(releases.images(batch), model.config))
    recall = {}
    for name, queries, stored in (
        ("an image among files", clean, files),
        ("a file among files", files, files),
        ("an image among originals", clean, clean),
    ):
        hits = nearest(queries, stored, NEIGHBOURS, skip_own=True) == truth
        recall[name] = Accuracy(int(hits.sum()), len(test))
    return recall


def png_bytes(image: Tensor) -> int:
    picture, file = to_pillow(image), io.BytesIO()
    (picture.convert("L") if len(image) == 1 else picture).save(file, "PNG", optimize=True)
    return file.tell()


def _sizes(releases: Releases, pixels: Tensor) -> dict[str, Estimate]:
    model, key, ratio = releases.model, releases.key("key"), releases.ratio
    images = with_channels(pixels, model.config.channels)
    sizes = {
        "shared file": [len(model.share(image, key, decoy_ratio=ratio)) for image in images],
        "public file": [releases.public_bytes(image, releases.decoys) for image in images],
        "with no decoys": [releases.public_bytes(image, 0) for image in images],
        "PNG": [png_bytes(image) for image in images],
    }
    return {name: Estimate.of_mean(torch.tensor(values)) for name, values in sizes.items()}


def _labels(
    releases: Releases, recipe: Recipe, views: dict[str, Tensor]
) -> tuple[dict[str, Accuracy], Leakage]:
    """The attribute attack, and a classifier of clean images applied to each of the `views`."""
    train, validation, truth = releases.train.part, releases.validation, releases.test.part.labels
    readers = train_readers(
        classifier(recipe),
        lambda indices: batch_of(train, indices, releases.config.channels).flatten(1),
        train.labels,
        (releases.images(validation).flatten(1), validation.part.labels),
        len(releases.classes),
        seed=recipe.seed,
        title="classifier",
    )
    read = infer_labels(releases, recipe)
    evenly = infer_labels(releases, recipe, balanced=True) if is_uneven(train.labels) else read
    scores, logits = {"attribute attacker": read}, {"attribute attacker": evenly.log()}
    for name, view in views.items():
        scores[f"classifier on: {name}"] = readers.accurate(view.flatten(1))
        if name not in ("original", "key holder"):  # what those show is no leak
            logits[f"classifier on: {name}"] = readers.balanced(view.flatten(1))
    accuracies = {name: Accuracy.of(each.argmax(dim=1), truth) for name, each in scores.items()}
    by_length, length_logits = attack_public_length(releases, recipe)
    leakage = Leakage.of(logits | length_logits, truth, seed=recipe.seed)
    return {"largest class": Accuracy.of_majority(truth)} | accuracies | by_length, leakage
