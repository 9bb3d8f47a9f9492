"""Compile one Triton kernel for both vendors, without and with the plug-in. No GPU is needed."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import samebits.triton


@triton.jit
def scale_shift_relu(X, Scale, Shift, Y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(X + at) * tl.load(Scale + at) + tl.load(Shift + at)
    tl.store(Y + at, tl.where(value > 0, value, 0.0))


def instructions(target: GPUTarget) -> int:
    """With a GPU you would just launch the kernel; this is what a launch would compile."""
    signature = dict.fromkeys(("X", "Scale", "Shift", "Y"), "*bf16") | {"BLOCK": "constexpr"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    constants = {"BLOCK": 32 * target.warp_size}
    source = triton.compiler.ASTSource(scale_shift_relu, signature, constants, aligned)
    kernel = triton.compile(source, target=target, options={"enable_fp_fusion": True})
    if target.backend == "cuda":
        return sum(";" in line and "NOP" not in line for line in kernel.asm["sass"].splitlines())
    return kernel.asm["amdgcn"].count("\tv_")


for target in (GPUTarget("cuda", 90, 32), GPUTarget("hip", "gfx942", 64)):
    before = instructions(target)
    samebits.triton.enable()
    after = instructions(target)
    samebits.triton.disable()
    print(f"{target.backend} {target.arch}: {before} instructions, {after} with samebits")
