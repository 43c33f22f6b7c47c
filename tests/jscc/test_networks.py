"""The user's own networks, the linear start, and a range of SNRs."""

from dataclasses import replace

import pytest
import torch
from click.testing import CliRunner
from torch import nn
from torch.utils.data import TensorDataset

from codec import jscc, learn
from codec.channels import AWGN
from codec.cli.jscc import jscc as command
from codec.errors import ArgumentError, DecodeError
from codec.jscc.attribute import linear_start
from codec.jscc.attribute.trainer import VaryingChannel
from codec.learn.training import loop as training
from tests.jscc.samples import BRIEF, KEY, TINY, dense, stored, thumbnails, train_tiny
from tests.learn.samples import MNIST


@pytest.fixture(autouse=True)
def seed():
    with training.seeded(0):
        yield


class ComplexEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.layer = nn.BatchNorm2d(3).requires_grad_(False), nn.Linear(189, 12)

    def forward(self, images):
        return torch.complex(*self.layer(self.norm(images).flatten(1)).view(-1, 2, 2, 3).unbind(1))


class TiedDecoder(nn.Module):
    def __init__(self, encoder):
        super().__init__()
        self.weight = encoder.layer.weight

    def forward(self, code):
        assert code.shape[1:] == (2, 3)
        return (torch.cat([code.real, code.imag], 1).flatten(1) @ self.weight).view(-1, 3, 7, 9)


def own_networks():
    encoder = ComplexEncoder()
    return {"encoder": encoder, "decoder": TiedDecoder(encoder)}


def by_pca(train, images, count):
    """`images` through the best linear code of `count` symbols for `train`, with no noise."""
    rows = train.flatten(1)
    mean = rows.mean(dim=0)
    axes = torch.linalg.svd(rows - mean, full_matrices=False).Vh[:count]
    return (mean + (images.flatten(1) - mean) @ axes.T @ axes).clamp(0, 1).view_as(images)


def test_own_networks_train_on_torchs_data_and_load_again(tmp_path):
    networks, path, test = own_networks(), tmp_path / "model", thumbnails().test
    before = networks["encoder"].layer.weight.clone()
    recipe = jscc.Recipe(epochs=20, batch_size=30, rate=0.01, snr_range_db=(10, 30))
    unlabelled = TensorDataset(thumbnails().train.images())
    model = jscc.train(unlabelled, path, jscc.Config("rotate-all"), recipe, **networks)
    assert model.config.symbols == 12 and torch.equal(networks["encoder"].layer.weight, before)
    # PCA has 15.3 dB, or 14.5 with 8 symbols. The mean image has 10.2.
    best_linear = learn.psnr(test.images(), by_pca(thumbnails().train.images(), test.images(), 12))
    assert jscc.bob_psnr(model, test, 30) > best_linear - 0.6
    again = jscc.load(path, **own_networks())
    image = test.images()[0]
    assert torch.equal(*(m.decompress(model.compress(image, KEY), KEY) for m in (model, again)))
    with pytest.raises(ArgumentError, match="not their code"):
        jscc.load(path)
    with pytest.raises(DecodeError, match=r"do not fit .*coder\.decoder"):
        jscc.load(path, **dense(12))
    with pytest.raises(ArgumentError, match="two or more different labels"):
        jscc.audit(model, unlabelled)


def test_the_encoder_learns_as_well_as_the_decoder(tmp_path):
    """Tied weights would hide an encoder that stays as it began: 6 random axes are far from PCA."""
    recipe, data = jscc.Recipe(epochs=80, batch_size=30, rate=0.01), thumbnails()
    model = jscc.train(data, tmp_path / "model", jscc.Config("plain"), recipe, **dense(6))
    images = data.train.images()
    best_linear = learn.psnr(images, by_pca(images, images, 6))
    assert jscc.bob_psnr(model, data.train, 30) > best_linear - 0.5


def test_own_networks_serve_the_papers_scheme_and_as_a_base(tmp_path):
    base = train_tiny("dib", tmp_path / "base", **dense(6, 10))
    model, images = train_tiny("dib-pad", tmp_path / "model", base=base), thumbnails().test.images()
    assert model.config.symbols == 10
    assert torch.equal(model.codewords(images), base.codewords(images))
    assert not torch.equal(*(next(m.coder.decoder.parameters()) for m in (model, base)))


@pytest.mark.parametrize(
    ("scheme", "networks", "message"),
    [
        ("plain", {"encoder": nn.Flatten()}, "both be instances"),
        ("plain", dense(6, 7), r"decoder fails on a batch of shape \[2, 6\]"),
        ("plain", dense(6) | {"decoder": nn.Identity()}, r"gives images \[6\], not \[3, 7, 9\]"),
        ("swap-pad", dense(6), "only with the built-in"),
    ],
)
def test_networks_that_do_not_fit_are_named(tmp_path, scheme, networks, message):
    with pytest.raises(ArgumentError, match=message):
        train_tiny(scheme, tmp_path / "model", **networks)


def test_the_commands_take_own_networks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(MNIST)
    (tmp_path / "nets.py").write_text(
        "from torch import nn\n"
        "def make(): return nn.Conv2d(3, 1, 7, 7), nn.ConvTranspose2d(1, 3, 7, 7)"
    )
    learn.write_image("digit.png", thumbnails().test.pixels[0])
    train = "train data model --dataset colored-mnist --epochs 1 --snr-range -2 10"
    for line in train, "send digit.png bob.png --model model":
        result = CliRunner().invoke(command, f"{line} --networks nets.py:make")
        assert result.exit_code == 0, result.output
    assert (
        "no function 'other'" in CliRunner().invoke(command, "send --networks nets.py:other").output
    )


def test_each_row_meets_its_own_snr_in_the_range():
    noise = VaryingChannel(AWGN(0.0), -5, 15)(torch.zeros(400, 2000))
    snrs_db = -10 * noise.square().mean(dim=1).log10()
    quantiles = snrs_db.quantile(torch.tensor([0, 0.5, 1]))
    assert quantiles.tolist() == pytest.approx([-5, 5, 15], abs=1)
    with pytest.raises(ArgumentError, match="high end"):
        jscc.Recipe(snr_range_db=(20, 0))


@pytest.mark.parametrize("network", ["mlp", "conv"])
def test_the_linear_start_is_pca_through_unit_power(network):
    train = thumbnails().train
    model = jscc.Model(replace(TINY, network=network, height=7, width=9, linear_start=True))
    linear_start.start(model.coder, train)
    expected = by_pca(train.images(), train.images(), TINY.symbols - 1)
    assert learn.psnr(expected, model.synthesise(model.codewords(train.images()))) > 45


def test_only_symmetric_images_are_mirrored():
    model = jscc.Model(replace(TINY, height=7, width=9, linear_start=True))
    digits = thumbnails().train
    both = learn.LabelledImages(
        torch.cat([digits.pixels, digits.pixels.flip(3)]), digits.labels.repeat(2)
    )
    for images in digits, both:
        linear_start.start(model.coder, images)
        assert linear_start.is_symmetric(model.coder, images) == (images is both)


def test_larger_images_start_linear_unless_a_run_began_without(tmp_path, monkeypatch):
    dataset = learn.from_torch(list(thumbnails().test.pixels), size=(32, 32))
    model = jscc.train(dataset, tmp_path / "new", TINY, BRIEF)
    images = dataset.train.images()
    best_linear = learn.psnr(images, by_pca(images, images, TINY.symbols - 1))
    assert model.config.linear_start and jscc.bob_psnr(model, dataset.train, 30) > best_linear - 0.3

    def save_as_the_first_release(path, kind, config, tensors):
        del config["run"]["linear_start"], config["run"]["snr_range_db"]
        learn.save_checkpoint(path, kind, config, tensors)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "save_checkpoint", save_as_the_first_release)
        jscc.train(dataset, tmp_path / "old", replace(TINY, linear_start=False), BRIEF)
    assert not jscc.train(dataset, tmp_path / "old", TINY, BRIEF).config.linear_start


def test_a_released_model_saved_again_keeps_its_name(tmp_path):
    stored("pad-all").save(tmp_path / "copy")
    assert jscc.load(tmp_path / "copy").digest == stored("pad-all").digest
