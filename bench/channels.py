"""The fused kernels against the same steps in eager torch: `python -m bench.channels`.

It runs on a GPU if there is one. The baseline takes its pad from `cryptography` and its noise
from `torch.randn`. A second baseline is handed its pad words ready on the device. The rotation
cipher's baselines are its reference, and `cryptography` making as much ChaCha20 as it needs.
Our times include the record of used nonces, which no baseline keeps. A column has its part alone.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from bench.measure import best_times, require
from codec.channels import Noise, Pad, receive, reference, rotate, rotate_back, transmit
from codec.channels.backends import Backend
from codec.channels.reuse import UnrecordedPad
from codec.channels.rotation import layout
from codec.channels.streams import keystream
from codec.learn.training.distributed import default_device
from codec.util.used_once import start_afresh

SHAPES = [(1, 64, 16), (128, 64, 16), (4096, 64, 16), (4096, 64, 64), (256, 4096, 1024)]
# Digits, and photos of 768 x 512 pixels and of 24 megapixels at ratios 1/16 and 1/6.
CIPHER_SHAPES = [(1, 64), (128, 64), (4096, 64), (1, 147_457), (1, 24_000_001)]
MOST_FOR_REFERENCE = 10**6
PAD, NOISE = Pad(bytes(32), bytes(12)), Noise(30.0)
CALLS = 3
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


def finish(operation: Operation, x: Tensor, calls: int = 1) -> None:
    for _ in range(calls):
        start_afresh()  # So that each call is the nonce's first.
        operation(x)
    if x.is_cuda:
        torch.cuda.synchronize()


def measure(rows: int, symbols: int, private: int, device: torch.device) -> None:
    x = torch.randn(rows, symbols, device=device)
    start_afresh()
    ready = PAD.words(rows, private).to(device)
    sources = [lambda: PAD.words(rows, private).to(device), lambda: ready]
    sends: list[Operation] = [partial(transmit, private=private, pad=PAD, noise=NOISE)]
    sends += [partial(eager_transmit, private=private, words=words) for words in sources]
    opens: list[Operation] = [partial(receive, private=private, pad=PAD)]
    opens += [partial(eager_receive, private=private, words=words) for words in sources]
    error = opens[1](sends[0](x)) - opens[0](sends[1](x))
    require(error.abs().median() < 4 * NOISE.std, "the fused and the eager steps disagree")
    both: list[Operation] = [
        partial(with_gradient, *pair) for pair in zip(sends, opens, strict=True)
    ]
    cells = []
    for operations in sends, opens, both:
        calls = (partial(finish, operation, x, CALLS) for operation in operations)
        fused, eager, given = best_times(*calls, repeats=40)
        cells.append(f"{fused / CALLS * 1e6:,.0f} µs, {eager / fused:.1f}x ({given / fused:.1f}x)")
    unrecorded = partial(sends[0], pad=UnrecordedPad(PAD.key, PAD.nonce))
    calls = (partial(finish, operation, x) for operation in (sends[0], unrecorded))
    recorded, bare = best_times(*calls, repeats=40)
    cells.append(f"{(recorded - bare) * 1e6:,.0f} µs")
    print(f"| {rows} x {symbols} | {private} | {' | '.join(cells)} |", flush=True)


def cipher_operations(backend: Backend) -> list[Operation]:
    send = partial(rotate, key=PAD.key, nonce=PAD.nonce, noise=NOISE, backend=backend)
    open_ = partial(rotate_back, key=PAD.key, nonce=PAD.nonce, backend=backend)
    return [send, open_, partial(with_gradient, send, open_)]


def make_keystream(rows: int, symbols: int) -> None:
    """A word for each normal of the mirrors, and nothing done with it."""
    words = rows * sum(run.count * run.size * (run.size + 4) // 8 for run in layout.blocks(symbols))
    at_once = 1024  # blocks, which stay in the cache
    for left in range(words // 16, 0, -at_once):
        keystream(range(16), min(left, at_once))


def measure_cipher(rows: int, symbols: int, device: torch.device) -> None:
    x, is_small = torch.randn(rows, symbols, device=device), rows * symbols <= MOST_FOR_REFERENCE
    fused, eager = cipher_operations("auto"), cipher_operations("reference")
    start_afresh()
    error = fused[1](fused[0](x)) - transmit(x)
    require(error.std() < 2 * NOISE.std, "the cipher does not come off")
    calls = [partial(finish, operation, x) for operation in fused]
    *times, stream = best_times(
        *calls, partial(make_keystream, rows, symbols), repeats=20 if is_small else 1
    )
    cells = [f"{1e3 * seconds:,.2f} ms" for seconds in times]
    if is_small:
        require(torch.allclose(fused[0](x), eager[0](x), 0, 1e-4), "the backends disagree")
        slow = best_times(*(partial(finish, operation, x) for operation in eager), repeats=2)
        cells = [f"{cell}, {b / a:.0f}x" for cell, a, b in zip(cells, times, slow, strict=True)]
    print(f"| {rows} x {symbols:,} | {' | '.join(cells)} | {times[1] / stream:.1f} |", flush=True)


def main() -> None:
    device = default_device()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    print(f"{name}, {torch.get_num_threads()} thread(s), torch {torch.__version__}")
    print("Fused time, and speed-up over eager torch (in brackets: with its pad words ready)\n")
    print("| symbols | private | `transmit` | `receive` | both, with gradients | the record |")
    print("| --- " * 6 + "|")
    for shape in SHAPES:
        measure(*shape, device)
    print("\nThe cipher's time, and speed-up over its reference\n")
    print("| symbols | `rotate` | `rotate_back` | both, with gradients | over ChaCha20's time |")
    print("| --- " * 5 + "|")
    for rows, symbols in CIPHER_SHAPES:
        measure_cipher(rows, symbols, device)


if __name__ == "__main__":
    main()
