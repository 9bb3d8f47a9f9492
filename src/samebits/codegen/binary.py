"""Assembly to a loadable binary, through the vendors' own tools. The assembly names its target."""

import re
import subprocess
import tempfile
from pathlib import Path

from samebits.codegen.tools import find_tool
from samebits.errors import InputError

_PTX_TARGET = re.compile(r"^\s*\.target\s+(\w+)", re.MULTILINE)
_AMDGCN_TARGET = re.compile(r'^\s*\.amdgcn_target\s+"(\w+-\w*-\w*)-\w*-([^"]+)"', re.MULTILINE)
_PTX_ENTRY = re.compile(r"^[.\w ]*\.entry\s", re.MULTILINE)
# The driver supplies these; any other outside function needs a later link.
_PTX_OUTSIDE_FUNCTION = re.compile(
    r"^\.extern\s+\.func\s+(?:\([^)]*\)\s*)?(?!(?:vprintf|malloc|free|__assertfail)\b)[\w$]",
    re.MULTILINE,
)


def is_ptx(assembly: str) -> bool:
    return _PTX_TARGET.search(assembly) is not None


def assemble(assembly: str) -> bytes:
    """A cubin for PTX, relocatable unless it is a whole program; an hsaco for AMDGCN."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "input").write_text(assembly, encoding="utf-8")
        for command in _commands(assembly):
            run_tool(command, folder)
        return (folder / "output").read_bytes()


def disassemble_cubin(cubin: bytes) -> str:
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "input").write_bytes(cubin)
        return run_tool([find_tool("nvdisasm"), "--print-code", "input"], Path(name))


def run_tool(command: list[str | Path], folder: Path) -> str:
    program = Path(command[0]).absolute()
    done = subprocess.run(
        [program, *command[1:]], cwd=folder, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        complaint = "\n".join(done.stderr.strip().splitlines()[:6])
        raise InputError(f"{program.name} refused the assembly:\n{complaint}")
    return done.stdout


def _commands(assembly: str) -> list[list[str | Path]]:
    if ptx := _PTX_TARGET.search(assembly):
        whole = _PTX_ENTRY.search(assembly) and not _PTX_OUTSIDE_FUNCTION.search(assembly)
        mode = [] if whole else ["--compile-only"]
        return [[find_tool("ptxas"), f"--gpu-name={ptx[1]}", *mode, "input", "-o", "output"]]
    return [
        [*amdgcn_assembler(assembly), "input", "-o", "object"],
        [find_tool("ld.lld-22", "ld.lld"), "-shared", "object", "-o", "output"],
    ]


def amdgcn_assembler(assembly: str) -> list[str | Path]:
    """The command that turns this AMDGCN into a relocatable object."""
    target = _AMDGCN_TARGET.search(assembly)
    if not target:
        raise InputError("the assembly names no target")
    processor, *settings = target[2].split(":")
    features = [setting[-1] + setting[:-1] for setting in settings]
    if re.search(r"\.wavefront_size:\s+64", assembly):
        features.append("+wavefrontsize64")
    return [
        find_tool("llvm-mc-22", "llvm-mc"),
        f"-triple={target[1]}",
        f"-mcpu={processor}",
        f"-mattr={','.join(features)}",
        "-filetype=obj",
    ]
