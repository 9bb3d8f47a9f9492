"""The operation suite: one operation on eight 16-bit lanes, between loads and a store."""

import functools

from benchmarks.counts.measure import baseline_count
from benchmarks.kernels import Kernel, is_nvidia

ELEMENTS = {"f16": "half", "bf16": "bfloat"}
AMD_OVERHEAD = 2


def _call(name: str, *operands: str) -> str:
    return f"call {{V}} @llvm.{name}.{{S}}({', '.join(f'{{V}} {operand}' for operand in operands)})"


# Each is a list of instructions; `%t` names the first result of two.
OPERATIONS = {
    "div": ["fdiv {V} %a, %b"],
    "rcp": ["fdiv {V} splat ({E} 1.0), %a"],
    "div3": ["fdiv {V} %a, splat ({E} 3.0)"],
    "sqrt": [_call("sqrt", "%a")],
    "rsqrt": [_call("sqrt", "%a"), "fdiv {V} splat ({E} 1.0), %t"],
    "round": [_call("round", "%a")],
    "floor": [_call("floor", "%a")],
    "exp2": [_call("exp2", "%a")],
    "maximum": [_call("maximum", "%a", "%b")],
    "maxnum": [_call("maxnum", "%a", "%b")],
    "add": ["fadd {V} %a, %b"],
    "mul": ["fmul {V} %a, %b"],
    "fma": [_call("fma", "%a", "%b", "%c")],
    "fmarelu": [_call("fma", "%a", "%b", "%c"), _call("maximum", "%t", "zeroinitializer")],
}
NAMES = [f"{element}_{operation}" for element in ELEMENTS for operation in OPERATIONS]


def operation_ir(name: str, target: str) -> str:
    """The kernel for a name such as `bf16_sqrt`."""
    element, operation = name.split("_")
    return kernel_ir(OPERATIONS[operation], element, target)


def operation_kernel(name: str, target: str) -> Kernel:
    operands = len(_operands(OPERATIONS[name.split("_")[1]]))
    return Kernel("suite", name, target, operation_ir(name, target), overhead(target, operands))


@functools.cache
def overhead(target: str, operands: int) -> int:
    """On NVIDIA, a kernel of four packed instructions, less those four."""
    if not is_nvidia(target):
        return AMD_OVERHEAD
    packed = [["fadd {V} %a, %a"], OPERATIONS["add"], OPERATIONS["fma"]][operands - 1]
    return baseline_count(kernel_ir(packed, "f16", target), target).instructions - 4


def kernel_ir(instructions: list[str], element: str, target: str) -> str:
    scalar = ELEMENTS[element]
    vector = f"<8 x {scalar}>"
    convention, thread = (
        ("ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x")
        if is_nvidia(target)
        else ("amdgpu_kernel", "llvm.amdgcn.workitem.id.x")
    )
    parameters = ", ".join(f"ptr addrspace(1) noalias %p{name}" for name in "abcr")
    lines = [f"%i = call i32 @{thread}()"]
    for name in [*_operands(instructions), "r"]:
        lines.append(f"%q{name} = getelementptr {vector}, ptr addrspace(1) %p{name}, i32 %i")
    for name in _operands(instructions):
        lines.append(f"%{name} = load {vector}, ptr addrspace(1) %q{name}, align 16")
    for name, instruction in zip("tr"[-len(instructions) :], instructions, strict=True):
        lines.append(f"%{name} = " + instruction.format(V=vector, E=scalar, S=f"v8{element}"))
    lines += [f"store {vector} %r, ptr addrspace(1) %qr, align 16", "ret void"]
    body = "".join(f"  {line}\n" for line in lines)
    return f"define {convention} void @k({parameters}) {{\n{body}}}\n"


def _operands(instructions: list[str]) -> list[str]:
    return [name for name in "abc" if any(f"%{name}" in line for line in instructions)]
