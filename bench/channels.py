"""The fused kernels against the same steps in eager torch: `python -m bench.channels`.

It runs on a GPU if there is one. The baseline takes its pad from `cryptography` and its noise
from `torch.randn`. A second baseline is handed its pad words ready on the device.
"""

import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from codec.channels import Noise, Pad, receive, reference, transmit
from codec.learn.distributed import default_device

SHAPES = [(1, 64, 16), (128, 64, 16), (4096, 64, 16), (4096, 64, 64), (256, 4096, 1024)]
PAD, NOISE = Pad(bytes(32), bytes(12)), Noise(30.0)
Operation = Callable[[Tensor], Tensor]


def eager_transmit(x: Tensor, private: int, words: Callable[[], Tensor]) -> Tensor:
    public, secret = x.tensor_split([x.shape[1] - private], dim=1)
    y = reference.add_pad(reference.unit_power(secret), words())
    if public.numel():
        y = torch.cat([reference.unit_power(public), y], dim=1)
    return y.add(torch.randn_like(y), alpha=NOISE.std)


def eager_receive(y: Tensor, private: int, words: Callable[[], Tensor]) -> Tensor:
    public, secret = y.tensor_split([y.shape[1] - private], dim=1)
    x = reference.remove_pad(secret, words())
    return torch.cat([public, x], dim=1) if public.numel() else x


def with_gradient(send: Operation, open_: Operation, x: Tensor) -> Tensor:
    source = x.detach().requires_grad_()
    return torch.autograd.grad(open_(send(source)), source, x)[0]


def best_seconds(operations: list[Operation], x: Tensor) -> list[float]:
    """Each one's best time, taking turns so that a busy machine slows all alike."""
    best = [float("inf")] * len(operations)
    for _ in range(40):
        for index, operation in enumerate(operations):
            start = time.perf_counter()
            for _ in range(3):
                operation(x)
            if x.is_cuda:
                torch.cuda.synchronize()
            best[index] = min(best[index], (time.perf_counter() - start) / 3)
    return best


def measure(rows: int, symbols: int, private: int, device: torch.device) -> None:
    x = torch.randn(rows, symbols, device=device)
    ready = PAD.words(rows, private).to(device)
    sources = [lambda: PAD.words(rows, private).to(device), lambda: ready]
    sends: list[Operation] = [partial(transmit, private=private, pad=PAD, noise=NOISE)]
    sends += [partial(eager_transmit, private=private, words=words) for words in sources]
    opens: list[Operation] = [partial(receive, private=private, pad=PAD)]
    opens += [partial(eager_receive, private=private, words=words) for words in sources]
    error = opens[1](sends[0](x)) - opens[0](sends[1](x))
    if not error.abs().median() < 4 * NOISE.std:
        raise SystemExit("the fused and the eager steps disagree")
    both: list[Operation] = [
        partial(with_gradient, *pair) for pair in zip(sends, opens, strict=True)
    ]
    cells = []
    for operations in sends, opens, both:
        fused, eager, given = best_seconds(operations, x)
        cells.append(f"{fused * 1e6:,.0f} µs, {eager / fused:.1f}x ({given / fused:.1f}x)")
    print(f"| {rows} x {symbols} | {private} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    device = default_device()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    print(f"{name}, {torch.get_num_threads()} thread(s), torch {torch.__version__}")
    print("Fused time, and speed-up over eager torch (in brackets: with its pad words ready)\n")
    print("| symbols | private | `transmit` | `receive` | both, with gradients |")
    print("| --- " * 5 + "|")
    for shape in SHAPES:
        measure(*shape, device)


if __name__ == "__main__":
    main()
