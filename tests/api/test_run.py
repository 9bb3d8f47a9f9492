"""`samebits.run` on values and arrays."""

import tomllib
from contextlib import nullcontext
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import samebits
from samebits import InputError
from support import mpfr
from support.kernels import FORMS, assembly, kernel, launch

CASES = Path(__file__).parents[1] / "data" / "cases"


def binary(kind, operation="fmul"):
    return f"""define {kind} @f({kind} %a, {kind} %b) {{
  %r = {operation} {kind} %a, %b
  ret {kind} %r
}}"""


def recorded_cases():
    for path in sorted(CASES.glob("*/case.toml")):
        case = tomllib.loads(path.read_text())
        for field, pattern in (("expected", "input.ll"), ("observed", "wrong.*")):
            for file in path.parent.glob(pattern) if case["args"] else ():
                yield pytest.param(file, case, field, id=f"{path.parent.name}-{field}")


@pytest.mark.parametrize(("file", "case", "field"), list(recorded_cases()))
def test_each_case_gives_its_recorded_bits(file, case, field):
    outcome = samebits.run(file, *case["args"], target=case["target"])
    width = 4 * (len(case[field]) - 2)
    got, wanted = outcome.bits % (1 << width), int(case[field], 16)
    fmt = (
        samebits.run(file.with_name("input.ll"), *case["args"], target=case["target"])
        .types[0]
        .format
    )
    assert got == wanted or (fmt.is_nan(got) and fmt.is_nan(wanted))


@pytest.mark.parametrize("target", [None, "sm_90", "gfx942"])
@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_arrays_give_what_mpfr_does(name, dtype, target):
    kind = mpfr.LLVM_TYPES[name]
    ir = binary(kind)
    code = assembly(ir, target) if target else ir
    a, b = mpfr.operands(name, 2, 1001, 0)
    signature = f"{kind}({kind}, {kind})" if target else None
    outcome = samebits.run(code, a.view(dtype), b, signature=signature)
    assert outcome.value.dtype == dtype
    assert not mpfr.mismatches(
        name, outcome.bits, lambda a, b: mpfr.compute("mul", name, a, b), a, b
    )


def test_arrays_broadcast_over_many_batches():
    column, row = np.arange(301, dtype=np.int32)[:, None], np.arange(-150, 153, dtype=np.int32)
    assert np.array_equal(samebits.run(binary("i32", "sub"), column, row).value, column - row)
    assert samebits.run(binary("i32", "sub"), row[:0], 1).value.shape == (0,)


@pytest.mark.parametrize(
    "a", ["0x40003c00", "1,2", (1, 2.0), np.float16([1, 2]), np.uint32(0x40003C00)]
)
def test_lane_zero_of_a_vector_is_lowest(a):
    outcome = samebits.run(binary("<2 x half>"), a, [3, 5])
    assert (outcome.bits, outcome.value.tolist()) == (0x49004200, [3, 10])


def test_a_decimal_is_rounded_once_and_keeps_the_sign_of_zero():
    # As a double this is the tie between two halves, which would round down to the even one.
    assert samebits.run(binary("half"), "1.00048828125000000001", 1).bits == 0x3C01
    assert samebits.run(binary("half"), "-0", 1).bits == 0x8000


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_assembly_takes_the_types_that_its_code_shows(target):
    assert str(samebits.run(assembly(binary("half"), target), 3, "0.5")).endswith("3e00 1.5")
    assert samebits.run(assembly(binary("i32", "mul"), target), 3, -2).value == -6


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("half", (1,), r"f\(half, half\) takes 2 arguments, not 1"),
        ("half", (1, 2, 3), "not 3"),
        ("half", ("0x10000", 1), "argument 1 of f: 0x10000 does not fit in 16 bits"),
        ("half", (1, "one"), "argument 2 .* not a decimal"),
        ("half", (np.ones(2), 1), "takes float16 or uint16 bits, not float64"),
        ("half", (np.ones(2, np.float16), np.ones(3, np.float16)), "do not broadcast"),
        ("<2 x half>", (1, 1), "takes 2 value"),
        ("i8", (256, 1), "does not fit"),
        ("i8", (np.array([256]), 1), "does not fit"),
        ("i32", (1.5, 1), "takes an integer"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(kind, arguments, message):
    with pytest.raises(InputError, match=message):
        samebits.run(binary(kind, "mul" if kind[0] == "i" else "fmul"), *arguments)


def test_poison_and_undefined_behaviour_are_told_apart_from_values():
    outcome = samebits.run(binary("float", "fmul nnan"), np.float32([1, np.nan]), 2)
    assert outcome.poison.tolist() == [False, True]
    assert str(outcome) == "0x40000000 2.0\npoison"
    assert samebits.run(binary("i32", "udiv"), 6, 3).value == 2
    with pytest.raises(InputError, match="line 2: undefined behaviour"):
        samebits.run(binary("i32", "udiv"), 6, np.int32([3, 0]))


def test_a_result_says_when_it_rests_on_an_approximation():
    ir = """define float @f(float %a) {
  %r = call float @llvm.nvvm.sqrt.approx.f(float %a)
  ret float %r
}"""
    [used] = samebits.run(ir, 2).approximations
    assert (used.line, used.function) == (2, "sqrt")
    assert not samebits.run(ir.replace("approx", "rn"), 2).approximations


def test_a_function_reads_a_buffer_through_its_pointer():
    ir = """define i16 @f(ptr %table, i32 %i) {
  %at = getelementptr i16, ptr %table, i32 %i
  %v = load i16, ptr %at
  ret i16 %v
}"""
    assert samebits.run(ir, np.int16([5, 6, 7]), np.int32([2, 0])).value.tolist() == [7, 5]


COPY = """
  %from = getelementptr i16, G %x, i32 %t
  %to = getelementptr i16, G %y, i32 %t
  %v = load i16, G %from
  store i16 %v, G %to"""


def test_a_kernel_changes_the_callers_arrays_only_in_place():
    x, y = np.arange(64).astype(ml_dtypes.bfloat16), np.zeros((8, 8), ml_dtypes.bfloat16)
    after = launch(FORMS[0], COPY, x, y)[1]
    assert (after.dtype, after.shape) == (y.dtype, y.shape)
    assert np.array_equal(after.ravel(), x)
    assert not y.any()
    launch(FORMS[0], COPY, x, y, in_place=True)
    assert np.array_equal(y, after)


def test_a_buffer_is_its_array_in_c_order_and_little_endian():
    x = np.arange(64, dtype=">i2").reshape(8, 8).T
    assert np.array_equal(launch(FORMS[0], COPY, x, np.zeros((8, 8), "<i2"))[1], x)


@pytest.mark.parametrize(
    ("dtype", "is_taken"), [("f4", True), ("u4", True), ("f8", False), ("f2", False), ("U1", False)]
)
def test_a_buffer_of_another_float_format_is_refused(dtype, is_taken):
    body = "%v = load float, G %x\n%w = fadd float %v, 1.0\nstore float %w, G %x"
    with nullcontext() if is_taken else pytest.raises(InputError, match="argument 1 of k"):
        assert launch(FORMS[1], body, np.zeros(2, dtype), block=1)[0].view("f4")[0] == 1


def test_one_array_passed_twice_is_one_buffer():
    body = "store i32 7, G %x\n%v = load i32, G %y\n%w = add i32 %v, 1\nstore i32 %w, G %y"
    x = np.zeros(1, np.int32)
    assert launch(FORMS[0], body, x, x, block=1)[0].tolist() == [8]
    assert launch(FORMS[0], body, x, x.copy(), block=1)[0].tolist() == [7]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block": 64}, "--grid and --block"),
        ({"grid": 0, "block": 64}, "positive"),
        ({"grid": 1.5, "block": 64}, "positive integers"),
        ({"grid": 1, "block": (32, 33)}, "limit of 1024"),
        ({"grid": (1, 1 << 16), "block": 1}, "past the limit"),
        ({"grid": 1, "block": 1, "shared": 1 << 40}, "shared memory"),
    ],
)
def test_a_launch_that_no_gpu_takes_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        samebits.run(kernel("sm_90", ""), **options)


def test_only_unused_pointers_may_be_left_out():
    body = "store i32 7, G %x"
    assert launch(FORMS[0], body, np.zeros(1, np.int32))[0].tolist() == [7]
    with pytest.raises(InputError, match="takes 2 arguments, not 0"):
        launch(FORMS[0], body)


def test_a_wide_integer_is_one_number():
    source = "define i128 @f(i128 %a, i128 %b) {\n  %r = mul i128 %a, %b\n  ret i128 %r\n}"
    assert str(samebits.run(source, 2**64, "-3")) == f"{-3 * 2**64 % 2**128:#x} {-3 * 2**64}"


def test_a_ptx_function_reports_only_its_own_assumptions():
    function = "define {0} @{0}({0} %a) {{\n  %r = {1} {0} %a, %a\n  ret {0} %r\n}}\n"
    source = function.format("float", "fmul") + function.format("i32", "mul")
    text = samebits.compile(source, "sm_90").text
    assert samebits.run(text, 3, function="float").assumptions
    assert not samebits.run(text, 3, function="i32").assumptions


@pytest.mark.parametrize(
    ("line", "arguments", "signature", "printed"),
    [
        ("v_add_f64 v[0:1], v[0:1], v[2:3]", ["0x3ff0000000000000", "2"], None, "3.0"),
        ("v_pk_add_f16 v0, v0, v1", ["1,2", "3,4"], None, "<4.0, 6.0>"),
        ("v_not_b32 v1, v1", ["0.5,1"], "{float, i32}({float, i32})", "<0.5, -2>"),
    ],
)
def test_arguments_find_their_registers(line, arguments, signature, printed):
    text = f"f:\n{line}\ns_setpc_b64 s[30:31]"
    assert str(samebits.run(text, *arguments, target="gfx942", signature=signature)).endswith(
        printed
    )


def test_only_a_thread_that_exists_can_be_traced():
    source = "define i8 @f(i8 %a) {\n  %r = add i8 %a, 1\n  ret i8 %r\n}"
    assert samebits.run(source, np.int8([4, 6]), trace=True, trace_thread=1).trace[0].bits == 7
    with pytest.raises(samebits.InputError, match="no thread 2"):
        samebits.run(source, np.int8([4, 6]), trace=True, trace_thread=2)


def test_amds_whole_division_rests_on_no_approximation():
    source = "define double @f(double %a, double %b) {\n%r = fdiv double %a, %b\nret double %r\n}"
    text = samebits.compile(source, "gfx900").text
    assert not samebits.run(text, 1, 3).approximations
    assert samebits.run(text.replace("v_div_fixup_f64", "v_fma_f64"), 1, 3).approximations
