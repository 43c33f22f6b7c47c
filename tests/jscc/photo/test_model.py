import math

import pytest
import torch

from codec import ArgumentError, jscc
from codec.channels import AWGN, Rayleigh
from codec.jscc.attribute import protections
from codec.jscc.attribute.from_photo import at_one_size
from codec.jscc.models import SHIPPED
from codec.jscc.photo import codeword, emphasis, tiles
from codec.learn import Dataset, LabelledImages, psnr
from codec.learn.training.loop import seeded
from codec.util.used_once import start_afresh
from tests.jscc.photo.samples import NONCE, OTHER_KEY, SECRET, parrot, shipped, tiny, unlike_photos


def through(photo, channel=None, **settings):
    """What Bob sees of one photo."""
    start_afresh()
    sent = shipped().encode(photo[None], **SECRET, **settings)
    heard = (channel or AWGN(settings.get("snr_db", 10), seed=0))(sent)
    return shipped().decode(heard, size=photo.shape[1:], **SECRET, **settings)[0]


def test_the_shipped_weights_are_small():
    assert (SHIPPED / "photo.safetensors").stat().st_size < 10e6


def test_quality_rises_with_snr_and_with_ratio():
    photo = parrot()
    by_snr = [psnr(photo, through(photo, snr_db=snr_db)) for snr_db in (-2, 4, 10, 22)]
    by_ratio = [psnr(photo, through(photo, ratio=1 / n)) for n in (48, 29, 16, 6)]
    assert by_snr == sorted(by_snr) and by_ratio == sorted(by_ratio)
    assert by_snr[0] > 19 and by_snr[2] > 25 and by_ratio[0] > 20


@pytest.mark.parametrize("size", [(1, 1), (1, 70), (7, 9), (33, 17), (64, 65)])
def test_any_size_comes_back_whole(size):
    photo = parrot(*size)
    seen = through(photo, snr_db=22, ratio=1 / 6)
    assert seen.shape == photo.shape and psnr(photo, seen) > 28
    assert through(photo, snr_db=-2, ratio=1 / 48).isfinite().all()


@pytest.mark.parametrize("ratio", [1 / 48, 0.03, 1 / 16, 1 / 6])
def test_the_symbols_are_those_of_the_ratio_at_unit_power(ratio):
    photos = torch.stack(list(unlike_photos(40, 64).values()))
    for sent in tiny().encode(photos, **SECRET, ratio=ratio), tiny().codewords(photos, ratio=ratio):
        assert sent.shape == (5, 2 * round(ratio * 3 * 40 * 64))
        assert sent.square().mean(dim=1).tolist() == pytest.approx([1] * 5, abs=1e-4)
    assert tiny().symbols((37, 57), ratio) == sent.shape[1]


def test_flat_photos_come_back_flat():
    for name, photo in unlike_photos(64, 64).items():
        assert psnr(photo, through(photo)) > (25 if name in ("half-empty", "real") else 33), name


@pytest.mark.parametrize("gain", [0, 0.02, 0.3, 1, 8])
def test_a_codeword_holds_its_gain(gain):
    with seeded("code"):
        code = gain * torch.randn(1, 998)
    heard = codeword.take_apart(codeword.build(code), 22)
    assert torch.allclose(heard.code * heard.gain, code, atol=1e-4)


@pytest.mark.parametrize("gain", [0.02, 0.3, 1, 8])
def test_an_ulp_in_the_code_stays_small_in_the_codeword(gain):
    with seeded("code"):
        codes = gain * torch.randn(1, 214) * (1 + 2**-23 * torch.randn(200, 214))
    codewords = codeword.build(codes)
    assert (codewords - codewords[0]).abs().max() < 2e-5


def test_grey_and_uint8_are_the_same_photo():
    grey = (255 * parrot(24, 40)[None, 1:2]).round().byte()
    sent = shipped().codewords(grey)
    assert torch.allclose(sent, shipped().codewords(grey.expand(1, 3, -1, -1) / 255), atol=1e-4)
    seen = shipped().decode(sent, size=(24, 40), grey=True)
    assert seen.shape == grey.shape and psnr(grey, seen) > 28


def test_a_batch_is_its_photos_one_by_one():
    photos = torch.stack(list(unlike_photos(24, 24).values()))
    before = photos.clone()
    sent = tiny().encode(photos, **SECRET, first_index=7)
    assert photos.equal(before)
    assert torch.allclose(sent[4:], tiny().encode(photos[4:], **SECRET, first_index=11), atol=1e-4)
    seen = tiny().decode(sent, size=(24, 24), **SECRET, first_index=7)
    alone = tiny().decode(sent[4:], size=(24, 24), **SECRET, first_index=11)
    assert torch.allclose(seen[4:], alone, atol=1e-4)
    nothing = tiny().encode(photos[:0], **SECRET)
    assert tiny().decode(nothing, size=(24, 24), **SECRET).shape == (0, 3, 24, 24)


def test_tiles_leave_no_seams(monkeypatch):
    photos = torch.stack([parrot(125, 190), parrot(125, 190).flip(2)])

    def both_ways():
        sent = shipped().codewords(photos)
        return sent, shipped().decode(sent, size=(125, 190))

    whole = both_ways()
    monkeypatch.setattr(tiles, "TILE", 8)
    monkeypatch.setattr(emphasis, "_STRIP", 5)
    for tiled, expected in zip(both_ways(), whole, strict=True):
        assert torch.allclose(tiled, expected, atol=1e-4)


def test_restore_undoes_flatten():
    photo = parrot(40, 72)[None]
    flat = emphasis.flatten(photo.clone())
    assert flat.square().mean() < (photo - 0.5).square().mean() / 2
    assert torch.allclose(emphasis.restore(flat), photo, atol=1e-5)


def test_the_receiver_measures_a_fade(monkeypatch):
    photo = parrot()
    measured = psnr(photo, through(photo, AWGN(-3, seed=0), snr_db=15))
    monkeypatch.setattr(codeword, "_SURE", math.inf)
    assert measured > psnr(photo, through(photo, AWGN(-3, seed=0), snr_db=15)) + 2


def test_short_deep_fades_are_clamped(monkeypatch):
    photo = parrot()
    clamped = psnr(photo, through(photo, Rayleigh(10, seed=0, coherence=2)))
    monkeypatch.setattr(codeword, "_OUTLIER", 1e9)
    assert clamped > psnr(photo, through(photo, Rayleigh(10, seed=0, coherence=2))) + 0.5


@pytest.mark.parametrize("level", [0, 1e4, 1e38])
def test_any_finite_symbols_give_a_picture(level):
    heard = torch.full((1, shipped().symbols((16, 24))), float(level))
    assert shipped().decode(heard, size=(16, 24), **SECRET).isfinite().all()


def test_the_cipher_costs_next_to_nothing():
    photos, size = parrot().expand(4, -1, -1, -1), (128, 192)
    plain = shipped().decode(AWGN(10, seed=0)(shipped().codewords(photos)), size=size)
    heard = AWGN(10, seed=0)(shipped().encode(photos, **SECRET))
    secret = shipped().decode(heard, size=size, **SECRET)
    assert psnr(photos, secret) > psnr(photos, plain) - 0.15


@pytest.mark.parametrize(
    "guess",
    [
        {},
        {"key": OTHER_KEY, "nonce": NONCE},
        SECRET | {"nonce": b"another one!"},
        SECRET | {"first_index": 16},
    ],
)
def test_a_wrong_key_shows_nothing(guess):
    """What Eve sees is no more like the photo that was sent than like its negative."""
    photo = parrot(48, 48)
    signs = torch.tensor([1, -1] * 8).view(-1, 1, 1, 1)
    sent = shipped().encode(0.5 + signs * (photo - 0.5), **SECRET)

    def evidence(**secret):
        seen = shipped().decode(sent, size=(48, 48), **secret)
        likeness = ((seen - seen.mean(dim=0)) * (photo - 0.5) * signs).sum(dim=(1, 2, 3))
        return float(likeness.mean() / likeness.std()) * len(likeness) ** 0.5

    assert abs(evidence(**guess)) < 4 < evidence(**SECRET)


def test_an_audit_finds_a_leak_only_without_the_cipher(monkeypatch):
    labels = torch.arange(200) % 2
    images = LabelledImages((255 * labels).byte().view(-1, 1, 1, 1).expand(-1, 3, 8, 8), labels)
    dataset, attackers = Dataset(images, images, images, ("black", "white")), ["paper"]
    assert not jscc.audit(tiny(), dataset, attackers=attackers).leaks
    monkeypatch.setattr(protections.Rotation, "hide", lambda _, code, *__: code)
    assert jscc.audit(tiny(), dataset, attackers=attackers).leaks
    with pytest.raises(ArgumentError, match="evaluate_photos"):
        jscc.evaluate(tiny(), dataset)


def test_an_audit_sees_the_symbols_and_pictures_that_the_model_gives():
    photos, fixed = parrot(20, 30)[None], at_one_size(tiny(), 20, 30)
    sent = tiny().encode(photos, **SECRET)
    start_afresh()
    assert torch.allclose(fixed.encode(photos, **SECRET), sent, atol=1e-4)
    seen = tiny().decode(sent, size=(20, 30), **SECRET)
    assert torch.allclose(fixed.coder.synthesise(fixed.codewords(photos)), seen, atol=1e-3)


def test_gradients_reach_the_photo():
    photo = parrot(19, 21)[None].requires_grad_()
    seen = tiny().decode(tiny().encode(photo, **SECRET), size=(19, 21), **SECRET)
    seen.mean().backward()
    assert float(photo.grad.sum()) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": (16, 32)}, r"size \(16, 32\) at ratio 1/16 has 192 symbols, but 96 were given"),
        ({"ratio": 1 / 8}, "ratio 1/8 has 192 symbols, but 96 were given, .* suit ratio 1/16"),
        ({"ratio": 16}, "ratio must lie between 1/48 and 1/6, but is 16"),
        ({"ratio": 1 / 50}, "but is 1/50"),
        ({"ratio": math.nan}, "ratio must"),
        ({"snr_db": 30}, "snr_db must lie between -2 and 22, but is 30"),
        ({"size": 16}, r"size must be \(height, width\)"),
        ({"size": (3, 16, 16)}, r"size must be \(height, width\)"),
        ({"size": (0, 16)}, "height must lie between 1 and 65535"),
        ({"size": (60_000, 60_000)}, "the limit is"),
        ({"symbols": torch.zeros(96)}, r"floats \[B, 96\], not float32 \[96\]"),
        ({"symbols": torch.zeros(1, 95)}, "has 96 symbols, but 95 were given$"),
        ({"symbols": torch.full((1, 96), math.inf)}, "must be finite"),
        ({"nonce": None}, "nonce"),
    ],
)
def test_decode_names_what_is_wrong(change, message):
    with pytest.raises(ArgumentError, match=message):
        tiny().decode(**{"symbols": torch.zeros(1, 96), "size": (16, 16)} | SECRET | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": None}, "needs a key and a nonce"),
        ({"images": torch.zeros(3, 8, 8)}, r"must be \[B, 3, H, W\]"),
        ({"images": torch.zeros(1, 8, 8, 3)}, r"not float32 \[1, 8, 8, 3\]"),
        ({"images": torch.zeros(1, 3, 0, 8)}, "height must"),
        ({"images": torch.full((1, 3, 8, 8), 255.0)}, "from 0 to 1"),
        ({"images": torch.full((1, 3, 8, 8), math.nan)}, "from 0 to 1"),
        ({"images": torch.zeros(1, 3, 8, 8).long()}, "floats or uint8"),
    ],
)
def test_encode_names_what_is_wrong(change, message):
    with pytest.raises(ArgumentError, match=message):
        tiny().encode(**{"images": torch.zeros(1, 3, 8, 8)} | SECRET | change)


def test_a_saved_copy_has_the_same_name(tmp_path):
    shipped().save(tmp_path / "copy")
    assert jscc.load(tmp_path / "copy").digest == shipped().digest
