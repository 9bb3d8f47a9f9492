"""What `--reproducible` costs in instructions, as a Markdown table."""

import samebits
from samebits.codegen.counting import count_module

TARGETS = ("sm_90", "gfx942")
KERNEL = """\
define {convention} void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
  %id = call i32 @llvm.{thread}()
  %from = getelementptr [3 x {type}], ptr addrspace(1) %in, i32 %id
  %from.b = getelementptr {type}, ptr addrspace(1) %from, i32 1
  %from.c = getelementptr {type}, ptr addrspace(1) %from, i32 2
  %a = load {type}, ptr addrspace(1) %from
  %b = load {type}, ptr addrspace(1) %from.b
  %c = load {type}, ptr addrspace(1) %from.c
  %r = {operation}
  %to = getelementptr {type}, ptr addrspace(1) %out, i32 %id
  store {type} %r, ptr addrspace(1) %to
  ret void
}}
"""
VENDORS = {
    "sm_90": {"convention": "ptx_kernel", "thread": "nvvm.read.ptx.sreg.tid.x"},
    "gfx942": {"convention": "amdgpu_kernel", "thread": "amdgcn.workitem.id.x"},
}
OPERATIONS = (
    ("exp2", "half", "call T @llvm.exp2.v8f16(T %a)"),
    ("exp2", "float", "call T @llvm.exp2.v8f32(T %a)"),
    ("log2", "float", "call afn T @llvm.log2.v8f32(T %a)"),
    ("division with `afn`", "float", "fdiv afn T %a, %b"),
    ("`fmuladd`", "bfloat", "call T @llvm.fmuladd.v8bf16(T %a, T %b, T %c)"),
    ("`maxnum`", "half", "call T @llvm.maxnum.v8f16(T %a, T %b)"),
)


def cost(element: str, operation: str, target: str) -> str:
    type = f"<8 x {element}>"
    text = KERNEL.format(type=type, operation=operation.replace("T", type), **VENDORS[target])
    outputs = (samebits.compile(text, target, reproducible=mode).text for mode in (False, True))
    return " → ".join(str(count_module(output).instructions) for output in outputs)


def main() -> None:
    print("| Whole kernel, default → reproducible | Type |", " | ".join(TARGETS), "|")
    print("|---|---|" + "---:|" * len(TARGETS))
    for name, element, operation in OPERATIONS:
        cells = (cost(element, operation, target) for target in TARGETS)
        print(f"| {name} | {element} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
