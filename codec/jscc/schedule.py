"""Training a model of any scheme: which stages run, in which order, and what is saved."""

from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import Tensor

from codec.errors import ArgumentError
from codec.files import StrPath
from codec.jscc import disentangling, paper
from codec.jscc.config import Config
from codec.jscc.model import Model, load
from codec.jscc.recipe import Recipe
from codec.jscc.statistics import count_colour_axes
from codec.jscc.trainer import Trainer, through_channel
from codec.learn import distributed
from codec.learn.datasets import Dataset
from codec.learn.training import Stage, fit, seeded


def train(
    dataset: Dataset,
    path: StrPath,
    config: Config | None = None,
    recipe: Recipe | None = None,
    *,
    base: Model | None = None,
    half: bool = False,
    device: torch.device | str | None = None,
    progress: bool = False,
) -> Model:
    """Train a model, save it at `path` and return it.

    After each epoch the state goes to `path` + ".state", and the same call resumes from it. With
    `base`, that model's encoders are kept and only the protection and the decoder are trained.
    Under `torchrun` the processes share each batch, and the first one writes the files.
    """
    config, recipe = _fitted(config or Config(), dataset), recipe or Recipe()
    device = distributed.default_device() if device is None else torch.device(device)
    state = Path(f"{path}.state")
    settings = asdict(config) | asdict(recipe) | {"data": dataset.digest()}
    settings["base"] = base.digest.hex() if base and base.digest else None
    with distributed.process_group(device):
        writes = distributed.rank_and_size()[0] == 0
        if writes:
            if Path(path).is_dir():
                raise ArgumentError(f"{path} is a folder: name the model's file")
            state.parent.mkdir(parents=True, exist_ok=True)
        with seeded(recipe.seed, "weights"):
            model = Model(config).to(device)
            trainer = Trainer(model, dataset.to(device), recipe)
            if base is None:
                stages = _coder_stages(trainer)
            else:
                stages = []
                _adopt(trainer, base)
            stages += _protection_stages(trainer, adopted=base is not None)
        fit(
            trainer,
            stages,
            len(dataset.train),
            batch_size=recipe.batch_size,
            seed=recipe.seed,
            state=state,
            settings=settings,
            progress=progress,
            shared=True,
        )
        model.eval().requires_grad_(False)
        model.prior.fit(model.coder.parts(trainer.final_codes)[0])
        if not writes:  # its copy has no checkpoint to be named by
            return model
        model.save(path, half=half)
        state.unlink(missing_ok=True)
        return load(Path(path), device=device)


def _fitted(config: Config, dataset: Dataset) -> Config:
    _, _, height, width = dataset.train.pixels.shape
    config = replace(config, height=height, width=width, classes=dataset.classes, colour_axes=3)
    if config.coder != "align":
        return config
    colours = disentangling.colour_moments(dataset.train, len(dataset.classes))
    return replace(config, colour_axes=count_colour_axes(colours))


def _coder_stages(trainer: Trainer) -> list[Stage]:
    model, config = trainer.model, trainer.config

    def whole_link(images: Tensor) -> Tensor:
        return through_channel(model, images, config.bob_snr_db)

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
        case _:
            return [
                trainer.autoencoder_stage(whole_link if config.protection == "pad" else unsplit)
            ]


def _protection_stages(trainer: Trainer, adopted: bool) -> list[Stage]:
    config = trainer.config
    if config.protection == "password":
        return [paper.password_stage(trainer)]
    if config.protection in ("none", "random-discard"):  # the paper discards only when testing
        return []
    trained_through_pad = config.coder in ("joint", "align") and not adopted
    return [] if trained_through_pad else [trainer.decoder_stage()]


def _adopt(trainer: Trainer, base: Model) -> None:
    ours, theirs = trainer.config, base.config
    projects = (theirs.coder, ours.coder) == ("joint", "project")
    shared = ["symbols", "network", "filters", "height", "width", "colour_axes"]
    shared += [] if projects else ["coder"]
    shared += ["private", "classes"] if theirs.is_split else []
    for name in shared:
        if getattr(ours, name) != getattr(theirs, name):
            values = f"{getattr(theirs, name)!r}, not {getattr(ours, name)!r}"
            raise ArgumentError(f"the base model does not fit: its {name} is {values}")
    trainer.model.coder.load_state_dict(base.coder.state_dict(), strict=not projects)
    if projects:
        disentangling.fit_projection(trainer)
