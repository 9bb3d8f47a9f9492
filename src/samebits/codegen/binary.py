"""Assembly to a loadable binary, through the vendors' own tools. The assembly names its target."""

import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from samebits.codegen.machine import WAVE64
from samebits.codegen.tools import LLVM_REMEDY, find_tool
from samebits.errors import InputError

_PTX_TARGET = re.compile(r"^\s*\.target\s+(\w+)", re.MULTILINE)
_AMDGCN_TARGET = re.compile(r'^\s*\.amdgcn_target\s+"(\w+-\w*-\w*)-\w*-([^"]+)"', re.MULTILINE)
_PTX_ENTRY = re.compile(r"^[.\w ]*\.entry\s", re.MULTILINE)
# The driver supplies these; any other outside function needs a later link.
_PTX_OUTSIDE_FUNCTION = re.compile(
    r"^\.extern\s+\.func\s+(?:\([^)]*\)\s*)?(?!(?:vprintf|malloc|free|__assertfail)\b)[\w$]",
    re.MULTILINE,
)
_PTX_OUTSIDE_VARIABLE = re.compile(
    r"^\.extern\s+\.(?:global|const)\b[^;\[]*\s([\w$]+)", re.MULTILINE
)
_WRONG_VERSION = re.compile(
    r"option 'gpu-name'|Unsupported \.version|not a recognized processor|unknown directive"
)


def is_ptx(assembly: str) -> bool:
    return _PTX_TARGET.search(assembly) is not None


def assemble(assembly: str, *, wave64: bool = False) -> bytes:
    """A cubin for PTX, relocatable unless it is a whole program; an hsaco for AMDGCN."""
    if is_ptx(assembly):
        return assemble_object(assembly)
    linker = [find_tool("ld.lld-22", "ld.lld"), "-shared", "input", "-o", "output"]
    return _filter(linker, assemble_object(assembly, wave64=wave64))


def assemble_object(assembly: str, *, wave64: bool = False) -> bytes:
    """What the assembler alone makes of it. Only a kernel says its wave size by itself."""
    if not is_ptx(assembly):
        command = _amdgcn_assembler(assembly, wave64)
    elif _PTX_ENTRY.search(assembly) and not _needs_linking(assembly):
        command = _ptxas(assembly)
    else:
        return relocatable_cubin(assembly)
    return _filter([*command, "input", "-o", "output"], assembly.encode())


def relocatable_cubin(ptx: str) -> bytes:
    """In it each device function has code of its own."""
    return _filter([*_ptxas(ptx), "--compile-only", "input", "-o", "output"], ptx.encode())


def disassemble_cubin(cubin: bytes) -> str:
    return _filter([find_tool("nvdisasm"), "--print-code", "input"], cubin).decode()


def _needs_linking(ptx: str) -> bool:
    """Of an outside variable, ptxas would make the program's own. clang declares unused ones."""
    outside = _PTX_OUTSIDE_VARIABLE.findall(ptx)
    mentions = Counter(re.findall(r"[\w$]+", ptx) if outside else ())
    return any(mentions[name] > 1 for name in outside) or bool(_PTX_OUTSIDE_FUNCTION.search(ptx))


def _filter(command: Sequence[str], content: bytes) -> bytes:
    """Run a tool on the file `input`; it writes the file `output`, or to standard output."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input").write_bytes(content)
        done = subprocess.run(command, cwd=folder, capture_output=True)
        if done.returncode:
            complaint = "\n".join(done.stderr.decode(errors="replace").splitlines()[:6])
            name = Path(command[0]).name
            if _WRONG_VERSION.search(complaint):
                complaint += f"\n{command[0]} may be of the wrong version: {_versions_for(name)}"
            raise InputError(f"{name} refused the assembly:\n{complaint}")
        return Path(folder, "output").read_bytes() if "output" in command else done.stdout


def _versions_for(tool: str) -> str:
    if tool == "ptxas":
        return "put one on PATH that knows this processor and PTX; before sm_75, CUDA 12's"
    return LLVM_REMEDY


def _ptxas(ptx: str) -> list[str]:
    return [find_tool("ptxas"), f"--gpu-name={_PTX_TARGET.findall(ptx)[0]}"]


def _amdgcn_assembler(assembly: str, wave64: bool) -> list[str]:
    target = _AMDGCN_TARGET.search(assembly)
    if not target:
        raise InputError("the assembly names no target")
    processor, *settings = target[2].split(":")
    features = [setting[-1] + setting[:-1] for setting in settings]
    if wave64 or re.search(r"\.wavefront_size:\s+64", assembly):
        features.append(WAVE64)
    return [
        find_tool("llvm-mc-22", "llvm-mc"),
        f"-triple={target[1]}",
        f"-mcpu={processor}",
        f"-mattr={','.join(features)}",
        "-filetype=obj",
    ]
