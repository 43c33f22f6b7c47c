"""Training for the erasing coder. It works on codes alone, so it takes seconds."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from codec.channels.reference import unit_power
from codec.jscc.attribute import statistics
from codec.jscc.attribute.coders import ErasingCoder
from codec.jscc.attribute.trainer import Trainer
from codec.learn.training.loop import Optimiser, Stage

_CODES_PER_STEP, _LEAST_PER_CLASS = 640, 8
_JITTER = 0.1  # against codes of unit variance, so that they are not learned by heart
_MOVE_WEIGHT = 0.25
_RATE_FACTOR = 1.5
_MEMORY = 0.9
_LEAST_VARIANCE = 1e-6  # of the largest


def fit_basis(trainer: Trainer) -> None:
    """Whiten the code's strongest directions, and turn those that tell most to the end."""
    coder = trainer.model.coder
    assert isinstance(coder, ErasingCoder)
    codes, labels = _codes(trainer)
    centre = codes.double().mean(dim=0)
    centred = codes - centre
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(codes))
    spreads = variances.clamp_min(_LEAST_VARIANCE * variances[-1] + 1e-12).sqrt()
    kept = coder.basis.shape[1]
    whiten = (axes / spreads)[:, -kept:]
    moments = statistics.class_moments([((centred @ whiten)[..., None], labels)], trainer.classes)
    basis = whiten @ statistics.telling_directions_last(moments).to(whiten.device)
    coder.centre.copy_(centre)
    coder.basis.copy_(basis)
    coder.inverse.copy_(torch.linalg.pinv(basis))


def erasing_stage(trainer: Trainer) -> Stage:
    """Give every class's public part one mean and covariance, moving the codes little.

    A batch's own gaps between classes are mostly chance. So each step lowers their product with a
    running mean of earlier gaps, in which chance cancels.
    """
    coder, recipe = trainer.model.coder, trainer.recipe
    assert isinstance(coder, ErasingCoder)
    optimiser = Optimiser([coder.eraser], _RATE_FACTOR * recipe.rate)
    classes = len(torch.unique(trainer.dataset.train.labels))
    side = trainer.config.public_symbols + 1
    memory = nn.Module()
    memory.gaps = nn.Buffer(torch.zeros(classes, side, side))
    earlier = trainer.enlist("memory", memory).get_buffer("gaps")
    per_class = max(_CODES_PER_STEP // classes, _LEAST_PER_CLASS)

    @cache
    def by_class() -> list[Tensor]:
        codes, labels = _codes(trainer)
        return [codes[labels == label] for label in torch.unique(labels)]

    def step(_: Tensor) -> dict[str, Tensor]:
        drawn = torch.cat([codes[torch.randint(len(codes), (per_class,))] for codes in by_class()])
        before = [part + _JITTER * torch.randn_like(part) for part in coder.split(drawn)]
        after = coder.eraser(*before)
        moved = (torch.cat(after, dim=1) - torch.cat(before, dim=1)).square().sum(dim=1).mean()
        # With a constant appended, second moments include the means.
        public = pad(unit_power(after[0]), (0, 1), value=1.0).view(classes, per_class, side)
        moments = public.mT @ public / per_class
        gaps = moments - moments.mean(dim=0)
        gap = (gaps * earlier).sum() / classes
        optimiser.minimise(recipe.privacy_weight * gap + _MOVE_WEIGHT * moved)
        earlier.lerp_(gaps.detach(), 1 - _MEMORY)
        return {"gap between classes": gap, "moved": moved}

    return Stage("eraser", recipe.protection_epochs, step, [optimiser], trainer.validate)


def _codes(trainer: Trainer) -> tuple[Tensor, Tensor]:
    """The encoder's outputs and their labels, with those of mirrored images if they serve."""
    encoder, labels = trainer.model.coder.get_submodule("encoder"), trainer.dataset.train.labels
    codes = [trainer.of_training_images(encoder)]
    if trainer.mirrors:
        codes.append(trainer.of_training_images(lambda images: encoder(images.flip(3))))
    return torch.cat(codes), labels.repeat(len(codes))
