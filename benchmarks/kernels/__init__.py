"""Real kernels, built from their sources for any processor, or read from a folder of IR."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.cache import cached, version_of
from samebits.codegen.tools import find_tool
from samebits.targets import find_target

CLANG_SOURCE = Path(__file__).with_name("clang_kernels.cu")
FRESH_SOURCE = Path(__file__).with_name("fresh_kernels.cu")
TRITON_SOURCES = [Path(__file__).with_name(f"triton_{part}.py") for part in ("kernels", "build")]
CLANG_KERNELS = (
    "adam_bf16", "biasrelu_f16", "dequantize_bf16", "dot_f16", "fmarelu_bf16", "fmarelu_f16",
    "quantize_f16", "residual_bf16", "rope_f16", "silu_f16",
)  # fmt: skip
FRESH_KERNELS = tuple(
    f"{name}_{element}"
    for name in ("adadelta", "blockquant", "celu", "gate", "groupnorm", "hinge", "threshold")
    for element in ("bf16", "f16")
)
TRITON_KERNELS = (
    "adam_f32", "attention_bf16", "biasrelu_bf16", "biasrelu_f16", "cast_bf16", "clamp_f16",
    "dequantize_f16", "divide_f16", "dot_f16", "fmarelu_bf16", "fmarelu_f16", "gelu_f16",
    "layernorm_f16", "matmulrelu_f16", "quantize_f16", "residual_bf16", "residual_f16",
    "rmsnorm_bf16", "rope_bf16", "rope_f16", "softmax_f16", "swiglu_bf16",
)  # fmt: skip


@dataclass(frozen=True)
class Kernel:
    group: str
    name: str
    target: str
    ir: str
    overhead: int = 0  # instructions for loads, stores and addressing, left out of the count

    @property
    def fp_contract(self) -> str:
        """Triton writes no `contract` flags, and fuses when it generates code."""
        return "fast" if self.group.startswith("triton") else "on"


def is_nvidia(target: str) -> bool:
    return target.startswith("sm_")


def clang_kernel(name: str, target: str) -> Kernel:
    function, element = name.split("_")
    group, source = ("fresh", FRESH_SOURCE) if name in FRESH_KERNELS else ("clang", CLANG_SOURCE)
    language = (
        [
            "-xcuda",
            "--cuda-path=none",
            f"--cuda-feature=+ptx{80 if find_target(target).generation < 100 else 88}",
        ]
        if is_nvidia(target)
        else ["-xhip"]
    )
    flags = [
        *language,
        f"--offload-arch={target}",
        *("--offload-device-only", "-nogpulib", "-nogpuinc", "-fuse-cuid=none"),
        *("-O3", "-emit-llvm", "-S", "-o", "-"),
        f"-DK_{function}",
        f"-DT={'__bf16' if element == 'bf16' else '_Float16'}",
    ]
    command = [find_tool("clang-22"), *flags, source.name]
    ir = cached(
        (version_of("clang-22"), flags, CLANG_SOURCE.read_text(), source.read_text()),
        lambda: subprocess.check_output(command, cwd=CLANG_SOURCE.parent, text=True),
    )
    return Kernel(group, name, target, ir)


def triton_kernel(name: str, target: str) -> Kernel:
    def build() -> str:
        from benchmarks.kernels.triton_build import compile_kernel

        return compile_kernel(name, target).asm["llir"]

    key = (version("triton"), name, target, [path.read_text() for path in TRITON_SOURCES])
    return Kernel("triton", name, _as_triton_names_it(target), cached(key, build))


PRODUCERS = {
    "clang": (CLANG_KERNELS, clang_kernel),
    "triton": (TRITON_KERNELS, triton_kernel),
    "fresh": (FRESH_KERNELS, clang_kernel),
}


def folder_kernels(folder: Path, target: str) -> Iterator[Kernel]:
    """The vendor's files of a folder that holds nvptx/ and amdgcn/, named PRODUCER_KERNEL.ll."""
    for path in sorted((folder / ("nvptx" if is_nvidia(target) else "amdgcn")).glob("*.ll")):
        group, _, name = path.stem.partition("_")
        ir = path.read_text()
        processor = _as_triton_names_it(target) if group == "triton" else target
        yield Kernel(group + "-debug" * ("!DICompileUnit" in ir), name, processor, ir)


def _as_triton_names_it(target: str) -> str:
    return target + "a" if re.fullmatch(r"sm_(90|1\d\d)", target) else target
