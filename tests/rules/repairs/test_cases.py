"""The collected faults of LLVM, with the right bits from MPFR."""

import math
import tomllib
from pathlib import Path

import pytest

import samebits
from benchmarks.hunt.programs import MODES
from samebits.codegen.binary import assemble_object
from samebits.ir.module import Module

_FOLDERS = sorted((Path(__file__).parents[2] / "data" / "cases").iterdir())
# The vendors' libraries mend these.
_LINKED = ("abort-amd-log-f64", "abort-nv-exp", "abort-nv-sin", "amd-pow-negative")


def _cases(kind):
    for folder in _FOLDERS:
        case = tomllib.loads((folder / "case.toml").read_text())
        if case["kind"] == kind and folder.name not in _LINKED:
            yield pytest.param(folder / "input.ll", case, id=folder.name)


@pytest.mark.parametrize(("source", "case"), list(_cases("wrong-code")))
def test_our_output_gives_the_expected_bits(source, case):
    (function,) = Module(source.read_text()).definitions
    parameters = ", ".join(str(type) for type, _, _ in function.header.parameters)
    signature = f"{function.header.result}({parameters})"
    assembly = samebits.compile(source, case["target"]).text
    result = samebits.run(assembly, *case["args"], function="f", signature=signature)
    assert int(str(result).split()[0], 16) == int(case["expected"], 16)


@pytest.mark.parametrize(("source", "case"), list(_cases("abort")))
def test_what_aborts_llvm_compiles_and_assembles(source, case, tool):
    tool("ptxas" if case["target"].startswith("sm_") else "llvm-mc-22")
    assembly = samebits.compile(source, case["target"]).text
    assert assemble_object(assembly)
    verdict = samebits.check(source, assembly, target=case["target"], effort="quick").verdict
    assert verdict.word in ("proved", "tested")


def _call(type, function, attribute):
    call = f"call {type} @llvm.{function}({type} %a)"
    return f"define {type} @f({type} %a) {attribute} {{\n  %r = {call}\n  ret {type} %r\n}}"


@pytest.mark.parametrize(
    ("type", "function", "x", "expected"),
    [("bfloat", "log2", 2.0**-133, -133), ("float", "tan", 2.0**-140, 0)],
)
def test_a_library_function_flushes_f32_and_keeps_bf16(type, function, x, expected):
    assembly = samebits.compile(_call(type, function, MODES["flush-f32"]), "sm_90").text
    assert samebits.run(assembly, x, function="f", signature=f"{type}({type})").value == expected


@pytest.mark.parametrize("target", ["sm_90", "gfx942", "gfx1100"])
@pytest.mark.parametrize(
    ("mode", "function", "x", "expected"),
    [
        ("flush-inputs", "exp2", -1070.0, 2.0**-1070),
        ("flush-inputs", "log2", 2.0**-1070, -math.inf),
        ("flush-outputs", "log2", 2.0**-1070, -1070),
    ],
)
def test_an_f64_library_function_flushes_only_operands_or_results(
    target, mode, function, x, expected
):
    assembly = samebits.compile(_call("double", f"{function}.f64", MODES[mode]), target).text
    assert samebits.run(assembly, x, function="f", signature="double(double)").value == expected
