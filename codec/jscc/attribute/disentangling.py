"""Training stages that keep the label out of the public part without an adversary."""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from codec.channels import transmit
from codec.jscc.attribute import statistics
from codec.jscc.attribute.coders import LabelCoder, ProjectingCoder, SwapCoder
from codec.jscc.attribute.trainer import Trainer, distortion
from codec.learn.audit.metrics import Accuracy
from codec.learn.data.datasets import LabelledImages
from codec.learn.training.loop import Stage

_SWAP_WEIGHT = 10  # so that one `privacy_weight` suits every scheme
_SWAP_EVERY = 4  # a quarter of the batch does as well as all of it


def colour_moments(images: LabelledImages, classes: int) -> statistics.Moments:
    batches = ((batch.images().flatten(2), batch.labels) for batch in images.batches())
    return statistics.class_moments(batches, classes)


def classifier_stage(trainer: Trainer) -> Stage:
    """Learn to read the label, then fix the symbols that carry it and any colour alignment."""
    coder, config = trainer.model.coder, trainer.config
    assert isinstance(coder, LabelCoder)
    optimiser = trainer.optimiser([coder.classifier])

    def step(indices: Tensor) -> dict[str, Tensor]:
        images, labels = trainer.batch(indices)
        loss = cross_entropy(coder.classifier(images), labels)
        optimiser.minimise(loss)
        return {"cross-entropy": loss}

    def validate() -> dict[str, float]:
        held = trainer.dataset.validation
        logits = held.map(coder.classifier)
        return {"validation accuracy": Accuracy.of(logits.argmax(dim=1), held.labels).rate}

    def finish() -> None:
        coder.constellation.copy_(statistics.spread_points(trainer.classes, config.private))
        if config.coder == "align":
            colours = colour_moments(trainer.dataset.train, trainer.classes)
            forward, backward = statistics.align_colours(colours, config.colour_axes)
            coder.from_colours.assign(forward)
            coder.to_colours.assign(backward)

    return Stage("classifier", trainer.recipe.label_epochs, step, [optimiser], validate, finish)


def swap_stage(trainer: Trainer) -> Stage:
    """Distortion plus the swap loss, and at the end whitening of each class's public code.

    The swap loss decodes a code under its own label and under a random one, encodes both images
    again, and asks for the same public code.
    """
    coder, recipe = trainer.model.coder, trainer.recipe
    assert isinstance(coder, SwapCoder)
    networks = [coder.from_colours, coder.encoder, coder.decoder, coder.to_colours]
    optimiser = trainer.optimiser(networks)
    guesses = cache(lambda: trainer.dataset.train.map(coder.classifier).argmax(dim=1))

    def step(indices: Tensor) -> dict[str, Tensor]:
        images, labels = trainer.batch(indices)[0], guesses()[indices]
        code = trainer.bob(coder.raw_code(images, labels))
        decoded = coder.render_raw(code, labels)
        error = distortion(images, decoded)

        some = slice(-(-len(images) // _SWAP_EVERY))
        others = torch.randint_like(labels[some], trainer.classes)
        with torch.no_grad():
            pairs = torch.cat([decoded[some], coder.render_raw(code[some], others)])
        own, swapped = coder.raw_code(pairs, torch.cat([labels[some], others])).chunk(2)
        # Relative to the codes' variance, or shrinking them all towards one point would win.
        swap = mse_loss(own, swapped) / (code.var(dim=0, correction=0).mean() + 1e-4)
        optimiser.minimise(error + _SWAP_WEIGHT * recipe.privacy_weight * swap)
        return {"distortion": error, "swap": swap}

    def finish() -> None:
        codes = trainer.dataset.train.map(
            lambda x: coder.raw_code(x, coder.classifier(x).argmax(dim=1))
        )
        moments = statistics.class_moments([(codes[..., None], guesses())], trainer.classes)
        forward, backward = statistics.whiten_classes(moments)
        coder.whiten.assign(forward)
        coder.unwhiten.assign(backward)

    return Stage("swap", recipe.epochs, step, [optimiser], trainer.validate, finish)


def fit_projection(trainer: Trainer) -> None:
    """Turn the code so that the private part holds the directions that tell most."""
    coder = trainer.model.coder
    assert isinstance(coder, ProjectingCoder)
    codes, labels = transmit(trainer.dataset.train.map(coder.encoder)), trainer.dataset.train.labels
    moments = statistics.class_moments([(codes[..., None], labels)], trainer.classes)
    basis = statistics.telling_directions_last(moments)
    coder.centre.copy_(moments.mean)
    coder.basis.copy_(basis)
    coder.inverse.copy_(torch.linalg.inv(basis))
