"""Small AMD kernels, and what becomes of them."""

import samebits
from samebits.codegen.counting import count_module
from samebits.codegen.driver import generate
from samebits.codegen.options import CompileOptions
from samebits.codegen.prepare import prepare
from samebits.codegen.source import read_source
from support.rewriting import lanewise


def calling(name, operands="%a", result="%r", flags=""):
    typed = ", ".join(f"$T {operand}" for operand in operands.split())
    return f"{result} = call {flags} $T @llvm.{name}.$S({typed});"


def kernel(body, element, lanes=8, *, index="workitem", result="T", inputs="TTT", attributes=""):
    """`body`, as `lanewise` takes it, between the loads and the store of one thread."""
    lines = [f"%i = call i32 @llvm.amdgcn.{index}.id.x()"]
    for name, type in zip("abc", inputs, strict=False):
        if f"%{name}" in body:
            lines.append(f"%q{name} = getelementptr ${type}, ptr addrspace(1) %p{name}, i32 %i")
            lines.append(f"%{name} = load ${type}, ptr addrspace(1) %q{name}")
    lines += [body, f"%qr = getelementptr ${result}, ptr addrspace(1) %pr, i32 %i"]
    lines.append(f"store ${result} %r, ptr addrspace(1) %qr")
    statements = lanewise(";".join(lines), element, lanes).splitlines()[1:-2]
    parameters = ", ".join(f"ptr addrspace(1) noalias %p{name}" for name in "abcr")
    header = f"define amdgpu_kernel void @k({parameters}) {attributes} {{"
    return "\n".join([header, *statements, "  ret void", "}\n"])


def ours(text, target, **options):
    return count_module(samebits.compile(text, target, **options).text)


def plain(text, target):
    """The count of LLVM's own code."""
    prepared = prepare(read_source(text), CompileOptions(target))
    return count_module(generate(prepared.ir, prepared)[0])
