"""The training stages of DIB-PPJSCC (Sun, Yang, Chen and Guo), and of its adversarial baseline."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from codec.channels import transmit
from codec.jscc.attribute.coders import DibCoder
from codec.jscc.attribute.protections import random_pad
from codec.jscc.attribute.trainer import Trainer, distortion
from codec.learn.training.layers import mlp
from codec.learn.training.loop import Optimiser, Stage

_ADVERSARY_WIDTHS = (128, 128)
# A faster encryptor only dodges the eavesdroppers of the moment, and hides nothing.
_CIPHER_RATE_SHARE = 1 / 8


def entropy_gap(logits: Tensor) -> Tensor:
    """KL from a classifier's guess to the uniform one: log S - H, equation 26."""
    log_guess = logits.log_softmax(dim=1)
    return (log_guess.exp() * log_guess).sum(dim=1).mean() + math.log(logits.shape[1])


def discriminator_loss(joint_logits: Tensor, shuffled_logits: Tensor) -> Tensor:
    """Equation 14. At its minimum a logit is the log density ratio, whose mean is I(y_t; y_s)."""
    return softplus(-joint_logits).mean() + softplus(shuffled_logits).mean()


def private_encoder_stage(trainer: Trainer) -> Stage:
    """Algorithm 1, first step: raise the classifier's lower bound on I(y_s; s), equation 10."""
    coder = trainer.model.coder
    assert isinstance(coder, DibCoder)
    classifier = trainer.enlist("classifier", mlp(trainer.config.private, 16, trainer.classes))
    optimiser = trainer.optimiser([coder.private_encoder, classifier])

    def step(indices: Tensor) -> dict[str, Tensor]:
        images, labels = trainer.varied_batch(indices)
        loss = cross_entropy(classifier(trainer.bob.send(coder.private_encoder(images))), labels)
        optimiser.minimise(loss)
        return {"cross-entropy": loss}

    return Stage("private encoder", trainer.recipe.label_epochs, step, [optimiser])


def public_encoder_stage(trainer: Trainer) -> Stage:
    """Algorithm 1, second step: distortion plus alpha x the density-ratio estimate, equation 15."""
    coder, recipe = trainer.model.coder, trainer.recipe
    assert isinstance(coder, DibCoder)
    network = trainer.enlist("discriminator", mlp(trainer.config.symbols, *_ADVERSARY_WIDTHS, 1))
    optimiser = trainer.optimiser([coder.encoder, coder.decoder])
    adversary = trainer.adversary_optimiser([network])
    private_codes = cache(lambda: transmit(trainer.dataset.train.map(coder.private_encoder)))

    def step(indices: Tensor) -> dict[str, Tensor]:
        images, _ = trainer.batch(indices)
        public, private = transmit(coder.encoder(images)), private_codes()[indices]
        code = torch.cat([public, private], dim=1)
        error = distortion(images, trainer.model.synthesise(trainer.bob(code)))
        information = network(trainer.bob(code)).mean()
        optimiser.minimise(error + recipe.privacy_weight * information)
        for _ in range(recipe.adversary_steps):
            shuffled = torch.cat([public, private[torch.randperm(len(private))]], dim=1)
            pairs = trainer.bob(torch.cat([code, shuffled]).detach())
            adversary.minimise(discriminator_loss(*network(pairs).chunk(2)))
        return {"distortion": error, "information": information}

    validate = lambda: trainer.validate(trainer.unprotected)  # noqa: E731
    return Stage("public encoder", recipe.epochs, step, [optimiser, adversary], validate)


def password_stage(trainer: Trainer) -> Stage:
    """Algorithm 2: encryptor, decryptor and decoder against two eavesdroppers.

    One classifies what she receives; the other first decrypts it with a guessed password.
    """
    model, recipe = trainer.model, trainer.recipe
    widths = trainer.config.symbols, *_ADVERSARY_WIDTHS, trainer.classes
    listener, guesser = (trainer.enlist(name, mlp(*widths)) for name in ("listener", "guesser"))
    optimiser = trainer.decoder_optimiser()
    cipher = Optimiser([model.protection], _CIPHER_RATE_SHARE * recipe.rate)
    adversary = trainer.adversary_optimiser([listener, guesser])

    def eavesdrop(sent: Tensor) -> tuple[Tensor, Tensor]:
        heard = trainer.eve(sent)
        return heard, model.protection.reveal(heard, random_pad())

    def step(indices: Tensor) -> dict[str, Tensor]:
        labels, pad = trainer.dataset.train.labels[indices], random_pad()
        codes = trainer.final_codes[indices]
        for _ in range(recipe.adversary_steps):
            with torch.no_grad():
                heard, guessed = eavesdrop(model.protection.hide(codes, random_pad()))
            eavesdropping = cross_entropy(listener(heard), labels)
            adversary.minimise(eavesdropping + cross_entropy(guesser(guessed), labels))

        sent = model.protection.hide(codes, pad)
        heard, guessed = eavesdrop(sent)
        error = trainer.decoder_loss(indices, model.protection.reveal(trainer.bob(sent), pad))
        gap = entropy_gap(listener(heard)) + entropy_gap(guesser(guessed))
        optimiser.minimise(error + recipe.entropy_weight * gap, cipher)
        return {"distortion": error, "entropy gap": gap, "eavesdropper's loss": eavesdropping}

    optimisers = [optimiser, cipher, adversary]
    return Stage("password", recipe.protection_epochs, step, optimisers, trainer.validate)


def adversarial_stage(trainer: Trainer) -> Stage:
    """Baseline C: one encoder that lowers distortion and raises an eavesdropper's entropy."""
    model, recipe = trainer.model, trainer.recipe
    network = mlp(trainer.config.symbols, *_ADVERSARY_WIDTHS, trainer.classes)
    listener = trainer.enlist("listener", network)
    optimiser = trainer.optimiser([model.coder])
    adversary = trainer.adversary_optimiser([listener])

    def step(indices: Tensor) -> dict[str, Tensor]:
        images, labels = trainer.varied_batch(indices)
        sent = transmit(model.coder.analyse(images))
        error = distortion(images, model.synthesise(trainer.bob(sent)))
        gap = entropy_gap(listener(trainer.eve(sent)))
        optimiser.minimise(error + recipe.entropy_weight * gap)
        for _ in range(recipe.adversary_steps):
            adversary.minimise(cross_entropy(listener(trainer.eve(sent.detach())), labels))
        return {"distortion": error, "entropy gap": gap}

    return Stage("adversarial", recipe.epochs, step, [optimiser, adversary], trainer.validate)
