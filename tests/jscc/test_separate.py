import pytest
import torch

from codec.jscc import separate
from codec.learn import psnr
from tests.jscc.samples import KEY, digits


def test_the_budget_is_the_capacity_of_real_symbols():
    assert [separate.budget_bytes(64, snr_db) for snr_db in (-15, 0, 30)] == [0, 4, 39]


@pytest.mark.parametrize("name", sorted({setting.format for setting in separate.settings()}))
def test_only_the_coded_picture_is_charged(name):
    setting, image = separate.Setting(name, 60), digits().test.pixels[0]
    _, blank = separate.send(torch.zeros_like(image), setting, KEY, bytes(16))
    decoded, size = separate.send(image, setting, KEY, bytes(16))
    assert 0 < blank < 35 and 2 * blank < size < 400
    assert psnr(image / 255, decoded / 255) > 22


def test_the_bound_falls_back_when_nothing_fits_and_rises_with_the_budget():
    pixels, black = digits().test.pixels[:4], torch.zeros(3, 28, 28)
    choices = [separate.Setting("WEBP", 0, 2), separate.Setting("WEBP", 80)]
    none, some, plenty = separate.separate_psnr(pixels, black, [0, 60, 1000], choices)
    assert none == pytest.approx(psnr(pixels / 255, black), abs=1e-4)
    assert none + 2 < some < plenty - 2
