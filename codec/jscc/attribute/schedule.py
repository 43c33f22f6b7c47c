"""Training a model of any scheme: which stages run, in which order, and what is saved."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from codec.errors import ArgumentError, warn
from codec.jscc.attribute import disentangling, erasing, linear_start, paper
from codec.jscc.attribute.coders import ErasingCoder
from codec.jscc.attribute.config import CIPHERS, Config
from codec.jscc.attribute.model import Model
from codec.jscc.attribute.own import OwnNetworks
from codec.jscc.attribute.recipe import Recipe
from codec.jscc.attribute.statistics import count_colour_axes
from codec.jscc.attribute.trainer import Trainer
from codec.jscc.models import KIND
from codec.learn.data.datasets import Dataset
from codec.learn.data.torch_datasets import AnyDataset, as_dataset
from codec.learn.training.checkpoints import load_checkpoint
from codec.learn.training.loop import Stage, saved_settings, seeded
from codec.learn.training.runs import Run, training_run
from codec.util.files import StrPath

# The coders that are deep JSCC with a change of basis after it, and what fits that basis.
_BASIS_FITS = {"project": disentangling.fit_projection, "erase": erasing.fit_basis}


def train(
    dataset: AnyDataset,
    path: StrPath,
    config: Config | None = None,
    recipe: Recipe | None = None,
    *,
    base: Model | None = None,
    half: bool = False,
    overwrite: bool = False,
    device: torch.device | str | None = None,
    progress: bool = False,
    encoder: nn.Module | None = None,
    decoder: nn.Module | None = None,
) -> Model:
    """Train a model, save it at `path` and return it.

    After each epoch the state goes to `path` + ".state", and the same call resumes from it. A
    finished model at `path` is replaced only with `overwrite`.

    With `base`, that model's encoders are kept and only the protection and the decoder are trained.
    Under `torchrun` the processes share each batch, and the first one writes the files.

    Copies of your own `encoder` and `decoder` take the place of the built-in networks. The
    encoder's output, of any shape and real or complex, sets the number of symbols.
    """
    if not isinstance(base, Model | None):
        raise ArgumentError("base must be a Model. `train_photo` fine-tunes the photo model")
    dataset, recipe = as_dataset(dataset), recipe or Recipe()
    own = OwnNetworks.copied(encoder, decoder)
    if own is None and base is not None and base.config.network == "own":
        own = OwnNetworks.of(base.coder)
    with training_run(path, device, overwrite=overwrite) as run:
        with seeded(recipe.seed, "weights"):
            config = _with_start_chosen(_fitted(config or Config(), dataset, own), base, run)
            model = Model(config)
            if own is not None:
                own.install(model.coder)
            trainer = Trainer(model.to(run.device), dataset.to(run.device), recipe)
            _start(trainer, base)
            stages = _coder_stages(trainer) if base is None else []
            stages += _protection_stages(trainer, adopted=base is not None)
        if not stages:
            warn(
                f"nothing is trained: a base's encoders are kept, and {config.scheme} has no"
                " protection to learn. The new model has the base's weights"
            )
        start = base.digest if base else None
        run.fit(trainer, stages, dataset, config, recipe, base=start, progress=progress)
        model.eval().requires_grad_(False)
        model.prior.fit(model.coder.parts(trainer.final_codes)[0])
        if not run.writes:  # its copy has no checkpoint to be named by
            return model
        model.save(path, half=half, overwrite=True)
    own = OwnNetworks.copied(*own) if own else None
    return Model.from_checkpoint(load_checkpoint(run.output, KIND), run.output, own).to(run.device)


def _with_start_chosen(config: Config, base: Model | None, run: Run) -> Config:
    """A base or an interrupted run has chosen already, even if it predates the linear start."""
    if config.linear_start is not None:
        return config
    if base is not None:
        return replace(config, linear_start=bool(base.config.linear_start))
    if (earlier := saved_settings(run.state, run.device)) is not None:
        return replace(config, linear_start=bool(earlier.get("linear_start")))
    return replace(config, linear_start=config.suits_linear_start)


def _fitted(config: Config, dataset: Dataset, own: OwnNetworks | None) -> Config:
    """The settings, with those that the data and the user's networks decide."""
    _, _, height, width = dataset.train.pixels.shape
    if len(dataset.classes) < 2 and config.coder != "joint":
        raise ArgumentError(f"{config.scheme} needs images with two or more different labels")
    if own is not None:
        others = config.symbols - config.encoder_symbols
        symbols = own.code_form(height, width).symbols + others
        config = replace(config, network="own", symbols=symbols)
    elif config.network == "own":
        raise ArgumentError('network "own" needs an encoder and a decoder (--networks)')
    config = replace(config, height=height, width=width, classes=dataset.classes, colour_axes=3)
    if config.coder != "align":
        return config
    colours = disentangling.colour_moments(dataset.train, len(dataset.classes))
    return replace(config, colour_axes=count_colour_axes(colours))


def _start(trainer: Trainer, base: Model | None) -> None:
    """Set the weights that are not random at first."""
    coder, dataset = trainer.model.coder, trainer.dataset
    if base is not None:
        _adopt(trainer, base)
    elif trainer.config.linear_start:
        linear_start.start(coder, dataset.train)
    if trainer.config.linear_start:
        trainer.mirrors = linear_start.is_symmetric(coder, dataset.validation)
    if base is not None and base.config.coder != trainer.config.coder:
        _BASIS_FITS[trainer.config.coder](trainer)


def _coder_stages(trainer: Trainer) -> list[Stage]:
    model, config, whole_link = trainer.model, trainer.config, trainer.whole_link

    def unsplit(images: Tensor) -> Tensor:
        return model.synthesise(trainer.bob.send(model.coder.analyse(images)))

    match config.coder:
        case "adversarial":
            return [paper.adversarial_stage(trainer)]
        case "dib":
            return [paper.private_encoder_stage(trainer), paper.public_encoder_stage(trainer)]
        case "swap":
            return [disentangling.classifier_stage(trainer), disentangling.swap_stage(trainer)]
        case "align":
            return [disentangling.classifier_stage(trainer), trainer.autoencoder_stage(whole_link)]
        case "project":
            return [
                trainer.autoencoder_stage(unsplit, lambda: disentangling.fit_projection(trainer))
            ]
        case "erase":
            coder = model.coder
            assert isinstance(coder, ErasingCoder)
            unerased = lambda x: coder.render(trainer.bob.send(coder.encoder(x)))  # noqa: E731
            return [trainer.autoencoder_stage(unerased, lambda: erasing.fit_basis(trainer))]
        case _:
            return [
                trainer.autoencoder_stage(whole_link if config.protection in CIPHERS else unsplit)
            ]


def _protection_stages(trainer: Trainer, adopted: bool) -> list[Stage]:
    config = trainer.config
    if config.coder == "erase":
        return [erasing.erasing_stage(trainer)]
    if config.protection == "password":
        return [paper.password_stage(trainer)]
    if config.protection in ("none", "random-discard"):  # the paper discards only when testing
        return []
    trained_through_cipher = config.coder in ("joint", "align") and not adopted
    return [] if trained_through_cipher else [trainer.decoder_stage()]


def _adopt(trainer: Trainer, base: Model) -> None:
    ours, theirs = trainer.config, replace(base.config, linear_start=bool(base.config.linear_start))
    projects = theirs.coder == "joint" and ours.coder in _BASIS_FITS
    shared = ["symbols", "network", "filters", "height", "width", "colour_axes", "linear_start"]
    shared += [] if projects else ["coder"]
    shared += ["private", "classes"] if theirs.is_split else []
    for name in shared:
        if getattr(ours, name) != getattr(theirs, name):
            values = f"{getattr(theirs, name)!r}, not {getattr(ours, name)!r}"
            raise ArgumentError(f"the base model does not fit: its {name} is {values}")
    trainer.model.coder.load_state_dict(base.coder.state_dict(), strict=not projects)
