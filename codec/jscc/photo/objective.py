"""What training minimises: the error of pictures sent with random settings, in dB."""

import torch
from torch import Tensor

from codec.jscc.photo import emphasis
from codec.jscc.photo.codeword import DEEPEST_FADE_DB
from codec.jscc.photo.layout import HIGHEST_SNR_DB, LOWEST_SNR_DB
from codec.jscc.photo.leaves import log_uniform, uniform
from codec.jscc.photo.model import PhotoModel
from codec.jscc.photo.networks import PLANES

# Pieces go in pairs that share their settings and their power, as the parts of a photo do.
# Alone, a piece of sky would get as much power as a piece of forest.
GROUP = 2
_FADING_SHARE, _PART_PLANE_SHARE = 0.15, 0.2
_ERROR_FLOOR = 6e-5  # past about 42 dB, a gain counts for little
_GAIN_COST = 0.04  # in dB for each squared nat: the power that the gain's own symbol takes


def loss_db(model: PhotoModel, pieces: Tensor, *, bfloat16: bool) -> Tensor:
    """Minus the mean PSNR of pieces [B, 3, H, W]. The cipher is left out: it changes no noise."""
    snr_db, planes, heard_db = (x.to(pieces.device) for x in _settings(len(pieces) // GROUP))
    autocast = torch.autocast(pieces.device.type, torch.bfloat16, enabled=bfloat16)
    flat = emphasis.flatten(pieces.clone())
    with autocast:
        code = model.encoder(flat, snr_db, planes)
    places = torch.arange(code[0].numel(), device=code.device).view(code.shape[1:])
    kept = places < planes.view(-1, 1, 1, 1) * code[0, 0].numel()
    power = (code * kept).square().mean(dim=(1, 2, 3)) * PLANES / planes
    gain = (_group_means(power) + 1e-4).sqrt().repeat_interleave(GROUP)
    noise = torch.randn_like(code) * (10 ** (-heard_db / 20)).view(-1, 1, 1, 1)
    heard = (code / gain.view(-1, 1, 1, 1) + noise) * kept
    with autocast:
        flat = model.decoder(heard, snr_db, planes, heard_db, gain)
    errors = _group_means((emphasis.restore(flat) - pieces).square().mean(dim=(1, 2, 3)))
    return 10 * (errors + _ERROR_FLOOR).log10().mean() + _GAIN_COST * gain.log().square().mean()


def _settings(groups: int) -> list[Tensor]:
    """Each piece's SNR, planes and SNR after a fade. The ends of the ranges get extra weight."""
    snr_db = (26 * torch.rand(groups) ** 1.2 - 3).clamp(LOWEST_SNR_DB, HIGHEST_SNR_DB)
    planes = log_uniform(6.5, 70, groups).clamp(8, PLANES)
    planes = planes.where(torch.rand(groups) < _PART_PLANE_SHARE, planes.round())
    fade_db = 10 * torch.empty(groups).exponential_().log10()
    heard_db = snr_db + fade_db.where(uniform(0, 1, groups) < _FADING_SHARE, 0)
    heard_db = heard_db.clamp(min=DEEPEST_FADE_DB)
    return [values.repeat_interleave(GROUP) for values in (snr_db, planes, heard_db)]


def _group_means(values: Tensor) -> Tensor:
    return values.view(-1, GROUP).mean(dim=1)
