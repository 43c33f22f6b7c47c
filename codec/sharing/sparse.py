"""Top-S sparsity and quantisation.

A group is measured in units of its own threshold, the largest magnitude that was dropped. So in
every group the true entries start at 1, as the decoys do, and there is no threshold left to find.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from codec.sharing.config import Config

LEVELS = 127
_SCALES_PER_OCTAVE = 16
_UNIT_SCALE = 176


@dataclass(frozen=True)
class Code:
    """int8 `levels` [..., groups, length], zero off the support; uint8 `scales` [..., groups]."""

    levels: Tensor
    scales: Tensor


def values_of(levels: Tensor, config: Config) -> Tensor:
    """The middle of each level's interval, in units of the threshold."""
    steps = levels.float()
    return steps / config.resolution + steps.sign() * (1 - 0.5 / config.resolution)


def thresholds_of(scales: Tensor) -> Tensor:
    """Shaped to multiply the values of their groups."""
    return torch.exp2((scales.float() - _UNIT_SCALE) / _SCALES_PER_OCTAVE)[..., None]


@torch.no_grad()
def sparsify(groups: Tensor, config: Config) -> Code:
    largest, positions = groups.abs().topk(config.sparsity + 1)
    reach = 1 + LEVELS / config.resolution
    threshold = torch.maximum(largest[..., -1], largest[..., 0] / reach)
    scales = (threshold.log2() * _SCALES_PER_OCTAVE + _UNIT_SCALE).round().clamp(0, 255).byte()
    steps = (largest[..., :-1] / thresholds_of(scales) - 1) * config.resolution
    magnitudes = steps.nan_to_num().ceil().clamp(1, LEVELS).to(torch.int8)
    kept = positions[..., :-1]
    signed = torch.where(groups.gather(-1, kept) < 0, -magnitudes, magnitudes)
    return Code(torch.zeros_like(groups, dtype=torch.int8).scatter(-1, kept, signed), scales)


def restore(code: Code, config: Config) -> Tensor:
    """The groups as the decoder takes them."""
    return values_of(code.levels, config) * thresholds_of(code.scales)


def bottleneck(groups: Tensor, config: Config) -> Tensor:
    """`restore` after `sparsify`, with gradients passed straight through the kept entries."""
    code = sparsify(groups, config)
    return restore(code, config) + (groups - groups.detach()) * (code.levels != 0)
