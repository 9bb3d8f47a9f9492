"""Small modules and data files for tests of the compiler's pipeline."""

import tomllib
from pathlib import Path

DATA = Path(__file__).parents[1] / "data"
CORPUS = DATA / "corpus"
SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}

MULTIPLY_ADD = """\
define float @f(float %a, float %b, float %c) {
  %product = fmul contract float %a, %b
  %sum = fadd contract float %product, %c
  ret float %sum
}
"""
FMA_RELU = """\
define half @f(half %a, half %b, half %c) {
  %total = call half @llvm.fma.f16(half %a, half %b, half %c)
  %clamped = call nsz half @llvm.maximum.f16(half %total, half 0.0)
  ret half %clamped
}
"""
MISSING_INSTRUCTION = """\
define i32 @fine(i32 %a) {
  ret i32 %a
}
define i32 @reduces(i32 %a) {
  %r = call i32 @llvm.nvvm.redux.sync.add(i32 %a, i32 -1)
  ret i32 %r
}
"""


def calling(function: str, element: str, lanes: int = 0, *, flags: str = "", arity: int = 1) -> str:
    """`@f` returns `llvm.<function>` of its arguments."""
    type = f"<{lanes} x {element}>" if lanes else element
    suffix = f"v{lanes}" * bool(lanes) + SUFFIXES[element]
    arguments = ", ".join(f"{type} %{name}" for name in "abc"[:arity])
    return (
        f"define {type} @f({arguments}) {{\n"
        f"  %r = call {flags} {type} @llvm.{function}.{suffix}({arguments})\n"
        f"  ret {type} %r\n}}\n"
    )


def case(name: str) -> tuple[Path, dict]:
    folder = DATA / "cases" / name
    return folder / "input.ll", tomllib.loads((folder / "case.toml").read_text())


def corpus_options(path: Path) -> dict[str, str]:
    """The target and the fusion mode that a file of the corpus was made for."""
    is_triton = path.name.startswith("triton")
    nvidia = "sm_90a" if is_triton else "sm_90"
    target = nvidia if path.parent.name == "nvptx" else "gfx942"
    return {"target": target, "fp_contract": "fast" if is_triton else "on"}
