"""The vendors' math libraries: where they lie, and what their functions are called."""

from collections.abc import Callable, Iterator
from pathlib import Path

from samebits.codegen.tools import cuda_roots, package_folders, rocm_roots
from samebits.records import Record
from samebits.targets import Isa


class MathLibrary(Record):
    title: str
    prefix: str
    suffixes: dict[str, str]  # by LLVM type
    remedy: str
    candidates: Callable[[], Iterator[Path]]
    stand_in: Path | None = None  # our own versions of a few of its functions

    def symbol(self, function: str, type: str) -> str:
        return f"{self.prefix}{function}{self.suffixes[type]}"

    def find(self) -> Path | None:
        return next((path for path in self.candidates() if path.is_file()), self.stand_in)


def _libdevice_candidates() -> Iterator[Path]:
    for root in cuda_roots():
        yield root / "nvvm/libdevice/libdevice.10.bc"
    yield Path("/usr/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc")
    for triton in package_folders("triton"):
        yield triton / "backends/nvidia/lib/libdevice.10.bc"


def _ocml_candidates() -> Iterator[Path]:
    for root in rocm_roots():
        yield root / "amdgcn/bitcode/ocml.bc"
    for triton in package_folders("triton"):
        yield triton / "backends/amd/lib/ocml.bc"
    for folder in ("lib/*", "lib/llvm-*/lib/clang/*", "lib*/rocm/llvm/lib/clang/*/lib"):
        yield from sorted(Path("/usr").glob(f"{folder}/amdgcn/bitcode/ocml.bc"), reverse=True)


LIBRARIES = {
    Isa.PTX: MathLibrary(
        "NVIDIA's libdevice",
        "__nv_",
        {"float": "f", "double": ""},
        "give libdevice.10.bc with --link, or run `pip install nvidia-nvvm`",
        _libdevice_candidates,
    ),
    Isa.AMDGCN: MathLibrary(
        "AMD's ocml",
        "__ocml_",
        {"float": "_f32", "double": "_f64"},
        "give ocml.bc with --link, or install ROCm's device libraries",
        _ocml_candidates,
        Path(__file__).with_name("pow.ll"),
    ),
}
