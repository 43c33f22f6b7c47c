"""The Triton scan on a GPU, against torch there."""

import torch

import codec
from bench.measure import best_times, require, show
from bench.workloads import PRIOR, faint, one_block

WIDTH, TORCH_CANDIDATES = 256, 2**20


def main(device: str = "cuda", candidates: int = 2**30) -> None:
    q = one_block(WIDTH)
    mean = torch.tensor(q.loc, dtype=torch.float32, device=device)

    def search(backend: str = "triton", count: int = candidates) -> int:
        return codec.select_index(q, PRIOR, 7, candidates=count, backend=backend)

    def eager() -> int:
        return int((torch.randn(TORCH_CANDIDATES, WIDTH, device=device) @ mean).argmax())

    checked = min(candidates, 2**24)
    require(search("triton", checked) == search("cpu", checked), "Triton differs from the CPU")
    ours, theirs = best_times(search, eager)
    speed = WIDTH * candidates / ours
    show("select_index", speed / 1e12, "T/s", "coordinates of candidates", at_least=1)
    show(
        "against torch.randn and matmul", speed * theirs / WIDTH / TORCH_CANDIDATES, "x", at_least=5
    )

    target, data = faint(0, min(candidates // 2**8, 16_384)), set()
    on_gpu, on_cpu = best_times(
        lambda: data.add(codec.encode_sample(target, PRIOR, 0, backend="triton").data),
        lambda: data.add(codec.encode_sample(target, PRIOR, 0, backend="cpu").data),
    )
    require(len(data) == 1, "the backends' bytes differ")
    show("encode_sample against the CPU", on_cpu / on_gpu, "x", f"{on_gpu:.3f} s")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU")
    print(torch.cuda.get_device_name())
    main()
