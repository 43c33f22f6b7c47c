"""Compile the channel kernels for GPUs that need not be present. Run without the interpreter."""

import sys

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from codec.kernels import transmit

SWITCHES = {"NORMALISE": True, "PAD": True, "NOISE": True, "ROWS": 128, "COLUMNS": 32}
TYPES = {"states_ptr": "*i32", "noise_std": "fp32", **dict.fromkeys(SWITCHES, "constexpr")}

if __name__ == "__main__":
    for kernel in (
        transmit._transmit_kernel,
        transmit._transmit_backward_kernel,
        transmit._receive_kernel,
    ):
        names = kernel.arg_names
        signature = {n: TYPES.get(n, "*fp32" if n.endswith("_ptr") else "i32") for n in names}
        constants = {name: SWITCHES[name] for name in names if name in SWITCHES}
        compiled = triton.compile(
            ASTSource(kernel, signature, constants),
            target=GPUTarget("cuda", int(sys.argv[1]), 32),
            options={"enable_fp_fusion": False},
        )
        print(compiled.name, len(compiled.asm["cubin"]))
