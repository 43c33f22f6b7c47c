"""Launchers of the C++ kernels, for contiguous float32 rows on the CPU."""

import torch
from torch import Tensor

from codec import _channels
from codec.channels.streams import State


def transmit(
    x: Tensor, private: int, normalise: bool, pad: State | None, noise: State | None, std: float
) -> Tensor:
    y = torch.empty_like(x)
    threads = torch.get_num_threads()
    _channels.transmit(x.numpy(force=True), y.numpy(), private, normalise, pad, noise, std, threads)
    return y


def transmit_backward(
    x: Tensor, grad_y: Tensor, private: int, normalise: bool, padded: bool
) -> Tensor:
    grad_x = torch.empty_like(x)
    arrays = x.numpy(force=True), grad_y.numpy(force=True), grad_x.numpy()
    _channels.transmit_backward(*arrays, private, normalise, padded, torch.get_num_threads())
    return grad_x


def receive(y: Tensor, private: int, pad: State) -> Tensor:
    x = torch.empty_like(y)
    _channels.receive(y.numpy(force=True), x.numpy(), private, pad, torch.get_num_threads())
    return x
