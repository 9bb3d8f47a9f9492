"""AMD keeps uniform values in scalar registers, where LLVM aborts on some ways to hide a value."""

import pytest

import samebits
from benchmarks.hunt.faults import FAULTS
from samebits.codegen.binary import assemble_object


def _uniform_kernel(number, fault):
    result, parameters = fault.signature.removesuffix(")").split("(")
    loads = (
        f"%{name} = load {type}, ptr addrspace(4) %in.{name}"
        for type, name in zip(parameters.replace(" inreg", "").split(", "), "abc", strict=False)
    )
    body = "\n".join((*loads, *fault.body.split("; "), f"store {result} %r, ptr addrspace(1) %out"))
    attributes = fault.program.text.partition("\n")[0].rpartition(")")[2]
    pointers = ", ".join(f"ptr addrspace(4) %in.{name}" for name in "abc")
    header = f"define amdgpu_kernel void @k{number}({pointers}, ptr addrspace(1) %out){attributes}"
    return f"{header}\n{body}\nret void\n}}\n"


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx1100", "gfx1201"])
def test_every_fault_compiles_on_uniform_values(target, tool):
    tool("llvm-mc-22")
    module = "".join(_uniform_kernel(number, fault) for number, fault in enumerate(FAULTS))
    assert assemble_object(samebits.compile(module, target).text)
