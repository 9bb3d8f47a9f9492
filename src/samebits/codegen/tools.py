"""Find the vendors' programs and libraries: on PATH, in a toolkit, or in NVIDIA's own wheels."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from samebits.errors import MissingTool

_REMEDIES = {
    "ptxas": "install the CUDA toolkit, or run `pip install nvidia-cuda-nvcc`",
    "nvdisasm": "install the CUDA toolkit, or run `pip install nvidia-cuda-nvdisasm`",
}
LLVM_REMEDY = "install LLVM 22 (on Debian, `apt install llvm-22 lld-22 clang-22`)"


def package_folders(name: str) -> list[Path]:
    """Where an installed Python package lies, without importing it."""
    spec = find_spec(name)
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or ()]


def cuda_roots() -> list[Path]:
    """Folders laid out like a CUDA toolkit, the user's own choice first."""
    named = [Path(root) for name in ("CUDA_HOME", "CUDA_PATH") if (root := os.environ.get(name))]
    wheels = [root for folder in package_folders("nvidia") for root in sorted(folder.glob("cu*"))]
    return [*named, Path("/usr/local/cuda"), *wheels]


def rocm_roots() -> list[Path]:
    """Folders laid out like a ROCm installation, the user's own choice first."""
    named = [Path(root)] if (root := os.environ.get("ROCM_PATH")) else []
    return [*named, Path("/opt/rocm")]


def find_tool(name: str, *other_names: str) -> str:
    """The path of the program with the first of these names that is installed."""
    folders = [
        *os.get_exec_path(),
        *(str(root / "bin") for root in cuda_roots()),
        *(str(root / "llvm" / "bin") for root in rocm_roots()),
    ]
    for candidate in (name, *other_names):
        if found := shutil.which(candidate, path=os.pathsep.join(folders)):
            return os.path.abspath(found)
    raise MissingTool(f"{name} was not found: {_REMEDIES.get(name, LLVM_REMEDY)}")
