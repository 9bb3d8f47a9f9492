"""Compile a kernel of triton_kernels.py as Triton's JIT would for large aligned tensors."""

import triton
from triton.backends.compiler import GPUTarget

from benchmarks.kernels import is_nvidia, triton_kernels

ELEMENTS = {"f16": "fp16", "bf16": "bf16", "f32": "fp32", "i8": "i8"}
SIZES = ("n", "cols", "depth")
WARPS = 4
ELEMENTS_PER_THREAD = 8
TILE = 64


def gpu_target(processor: str) -> GPUTarget:
    if is_nvidia(processor):
        return GPUTarget("cuda", int(processor.removeprefix("sm_").rstrip("af")), 32)
    return GPUTarget("hip", processor, 64 if processor.startswith("gfx9") else 32)


def compile_kernel(
    name: str, processor: str, *, elements: int | None = None, line_info: bool = False, **options
):
    """`name` is KERNEL_ELEMENT. A capitalised argument is a tensor, of its suffix's type if any."""
    kernel, element = name.split("_")
    function, target = getattr(triton_kernels, kernel), gpu_target(processor)
    blocks = {"T": TILE, "B": WARPS * target.warp_size * (elements or ELEMENTS_PER_THREAD)}
    signature, constants, attributes = {}, {}, {}
    for index, argument in enumerate(function.arg_names):
        if argument in blocks:
            signature[argument], constants[argument] = "constexpr", blocks[argument]
        elif argument[0].isupper():
            signature[argument] = "*" + ELEMENTS[argument.partition("_")[2] or element]
            attributes[index,] = [["tt.divisibility", 16]]
            if target.backend == "hip":  # what the JIT adds for tensors under 2 GiB
                attributes[index,].append(["tt.pointer_range", 32])
        elif argument in SIZES:
            signature[argument] = "i32"
            attributes[index,] = [["tt.divisibility", 16]]
        else:
            signature[argument] = "fp32"
    source = triton.compiler.ASTSource(function, signature, constants, attributes)
    options = {"num_warps": WARPS, "num_stages": 2, "enable_fp_fusion": True, **options}
    with triton.knobs.compilation.scope():
        triton.knobs.compilation.disable_line_info = not line_info
        return triton.compile(source, target=target, options=options)
