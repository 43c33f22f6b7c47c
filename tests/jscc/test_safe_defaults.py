"""What would lose a model or a picture, or show one, is refused unless it is asked for."""

import shutil
from dataclasses import replace

import pytest
import torch

from codec import jscc, learn
from codec.channels import AWGN, rotate
from codec.errors import ArgumentError
from codec.jscc.attribute import container
from tests.jscc.photo import samples as photos
from tests.jscc.samples import BRIEF, KEY, NONCE, STORED, shipped, stored, thumbnails, train_tiny
from tests.jscc.test_checkpoints import rewritten

SECRET = {"key": KEY, "nonce": NONCE}
PATHS = {"photo": photos.STORED / "tiny.safetensors"} | {
    scheme: STORED / f"{scheme}.safetensors"
    for scheme in ("rotate-all", "pad-all", "align-pad", "dib-password")
}
used_before = lambda: pytest.raises(ArgumentError, match="generate_nonce")  # noqa: E731


@pytest.fixture(params=PATHS)
def model(request):
    return jscc.load(PATHS[request.param])


def decode(model, symbols, **secret):
    size = {"size": (7, 9)} if isinstance(model, jscc.PhotoModel) else {}
    return model.decode(symbols, **size, **secret)


def test_an_index_serves_one_image_of_one_model(model):
    images = thumbnails().test.images()[:8]
    model.encode(images, **SECRET)
    model.encode(images[5:6], **SECRET, first_index=5)
    edited = images.clone()
    edited[7, 0, 0, 0] += 0.01
    with used_before():
        model.encode(edited, **SECRET)
    model.encode(edited, **SECRET, first_index=8)
    next(p for name, p in model.named_parameters() if "encoder" in name).data *= 1.01
    with used_before():
        model.encode(images, **SECRET)


def test_an_index_serves_one_setting_and_one_sender():
    photo = photos.parrot(16, 16)[None]
    photos.tiny().encode(photo, **SECRET, snr_db=10)
    photos.tiny().encode(photo, **SECRET, snr_db=10.0)
    for call in (
        lambda: photos.tiny().encode(photo, **SECRET, snr_db=11),
        lambda: photos.tiny().encode(photo, **SECRET, ratio=1 / 8),
        lambda: stored("rotate-all").encode(thumbnails().test.images(), **SECRET),
        lambda: rotate(torch.ones(1, 96), KEY, NONCE),
    ):
        with used_before():
            call()


def test_a_nonce_without_its_key_is_refused(model):
    with pytest.raises(ArgumentError, match="nonce needs its key"):
        decode(model, model.encode(thumbnails().test.images(), **SECRET), nonce=NONCE)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_a_model_in_another_dtype_is_named(model, dtype):
    images = thumbnails().test.images()[:1]
    symbols, data = model.encode(images, **SECRET), model.compress(images[0], KEY)
    model.to(dtype)
    for call in (
        lambda: model.encode(images.to(dtype), **SECRET, first_index=1),
        lambda: model.compress(images[0], KEY),
        lambda: decode(model, symbols, **SECRET),
        lambda: model.decompress(data, KEY),
    ):
        with pytest.raises(ArgumentError, match="computes in float32"):
            call()


def test_a_sparse_tensor_is_named(model):
    images = thumbnails().test.images()[:1]
    symbols = model.encode(images, **SECRET).to_sparse()
    for call in (
        lambda: model.encode(images.to_sparse(), **SECRET),
        lambda: model.compress(images[0].to_sparse(), KEY),
        lambda: decode(model, symbols, **SECRET),
        lambda: AWGN(10)(symbols),
        lambda: rotate(symbols, KEY, NONCE),
    ):
        with pytest.raises(ArgumentError, match="to_dense"):
            call()


@pytest.mark.parametrize("scheme", jscc.SCHEMES)
def test_a_key_that_would_hide_nothing_is_refused(scheme):
    model, images = stored(scheme), thumbnails().test.images()
    if any(word in scheme for word in ("pad", "rotate", "password")):
        assert model.compress(images[0], KEY, coding="quantised")
        return
    with pytest.raises(ArgumentError, match="leave out the key"):
        model.encode(images, **SECRET)
    if scheme != "dib":  # whose file seals what its symbols leave open
        with pytest.raises(ArgumentError, match="public=True"):
            model.compress(images[0], KEY)


def test_a_larger_image_is_shrunk_only_if_asked():
    with pytest.raises(ArgumentError, match="resize=True"):
        shipped().compress(photos.parrot(), KEY)


def test_grey_comes_back_grey_and_only_the_key_tells():
    model, grey = stored("rotate-all"), thumbnails().test.images()[0].amax(dim=0, keepdim=True)
    files = [
        model.compress(image, KEY, coding="quantised") for image in (grey, grey.repeat(3, 1, 1))
    ]
    one, three = (model.decompress(data, KEY) for data in files)
    assert one.equal(three.mean(dim=0, keepdim=True))
    assert len(files[0]) == len(files[1]) and files[0][:6] == files[1][:6]
    assert not container.unpack(files[0], model.prior, model.digest, None, 12).grey
    assert shipped().decompress((STORED / "grey.jscc").read_bytes(), KEY).shape == (1, 28, 28)


@pytest.mark.parametrize("snr_db", [4, 10, 22])
@pytest.mark.parametrize("level", [0, 255])
def test_white_and_black_come_back_from_a_photos_file(level, snr_db):
    flat, model = torch.full((3, 48, 48), level, dtype=torch.uint8), photos.shipped()
    seen = model.decompress(model.compress(flat, KEY, snr_db=snr_db), KEY)
    assert (255 * seen - level).abs().mean() < 0.5


def test_the_default_scheme_rotates_and_an_old_checkpoint_still_pads(tmp_path):
    assert jscc.Config().scheme == "rotate-all"
    assert jscc.load(rewritten(tmp_path, "pad-all", without="scheme")).config.scheme == "pad-all"


def test_a_finished_model_is_replaced_only_if_asked(tmp_path):
    path = shutil.copy(STORED / "pad-all.safetensors", tmp_path / "model")
    for replace_it in (
        lambda: train_tiny("pad-all", path, replace(BRIEF, seed=1)),
        lambda: jscc.train_photo(path),
        lambda: stored("plain").save(path),
        lambda: photos.tiny().save(path),
    ):
        with pytest.raises(ArgumentError, match="overwrite=True"):
            replace_it()
    stored("pad-all").save(path)
    assert list(tmp_path.iterdir()) == [path] and jscc.load(path).digest == stored("pad-all").digest
    assert train_tiny("plain", path, overwrite=True).config.scheme == "plain"


def test_a_state_lets_only_its_own_run_replace_the_model(tmp_path):
    path = shutil.copy(STORED / "plain.safetensors", tmp_path / "model")
    shutil.copy(STORED / "interrupted.state", tmp_path / "model.state")
    with pytest.raises(ArgumentError, match="differs in seed"):
        train_tiny("align-pad", path, replace(BRIEF, seed=1))
    assert jscc.load(path).config.scheme == "plain"
    assert train_tiny("align-pad", path).config.scheme == "align-pad"


def test_weights_that_a_run_will_replace_write_no_file(tmp_path):
    path = shutil.copy(PATHS["photo"], tmp_path / "model")
    (tmp_path / "model.state").write_bytes(b"of an unfinished run")
    with pytest.raises(ArgumentError, match="training has not ended"):
        jscc.load(path).compress(photos.parrot(8, 8), KEY)


def test_a_run_in_the_working_folder_is_not_the_shipped_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photo.state").write_bytes(b"of an unfinished run")
    model = jscc.load("photo")
    assert model.decompress(model.compress(photos.parrot(8, 8), KEY), KEY).shape == (3, 8, 8)


@pytest.mark.parametrize("part", ["train", "test"])
def test_an_audit_of_one_label_is_refused(part):
    images = getattr(thumbnails(), part)
    dataset = replace(thumbnails(), **{part: replace(images, labels=0 * images.labels)})
    for measure in jscc.audit, jscc.evaluate:
        with pytest.raises(ArgumentError, match="two or more different labels"):
            measure(stored("plain"), dataset)


def test_an_audit_of_too_few_images_gives_no_verdict(brief_attackers):
    test = learn.LabelledImages(thumbnails().test.pixels[:6], torch.arange(6) % 2)
    found = jscc.audit(stored("plain"), replace(thumbnails(), test=test), attackers=["paper"])
    assert found.leakage.verdict == "unknown" and "unknown" in str(found.leakage)
    for audit in found, jscc.Audit(0.0, found.attackers, found.majority):
        with pytest.raises(ArgumentError, match="audit more images"):
            _ = audit.leaks
