"""NVIDIA's intrinsics, and the inline PTX that stands in where LLVM has none."""

from functools import cache

from samebits.formats import BF16, F16, F32, Format, Rounding
from samebits.ir.types import FLOAT, I32, Type
from samebits.ops import ir
from samebits.ops.op import Expr, Op
from samebits.ops.registry import asm, composite, intrinsic

_REGISTERS = {16: "h", 32: "r"}


@cache
def named(name: str) -> Op:
    """The intrinsic `llvm.nvvm.NAME`."""
    return intrinsic(f"nvvm.{name}", obeys_mode=name == "sqrt.f")


def ftz(flushes: bool) -> str:
    return ".ftz" if flushes else ""


def _steps(*statements: str) -> str:
    """Inline PTX with registers of its own. Braces are doubled, as the text of an op has them."""
    return "{{ " + "; ".join(statements) + "; }}"


def _scalar_asm(name: str, template: str, constraints: str, result: Type) -> Op:
    return asm(name, template, constraints, result=result, takes_vectors=False, obeys_mode=False)


def fma_relu(*, flushes: bool) -> Op:
    return named(f"fma.rn{ftz(flushes)}.relu.{{ptx}}")


def fma_f32(rounding: Rounding, *, saturates: bool) -> Op:
    return named(f"fma.{rounding.value}{'.sat' * saturates}.f")


@cache
def mixed_fma_intrinsic(format: Format, rounding: Rounding, *, saturates: bool) -> Op:
    letter = {F16: "h", BF16: "bf"}[format]
    name = f"nvvm.fma.{rounding.value}{'.sat' * saturates}.{letter}.f"
    return intrinsic(name, like=2, foreign=True, obeys_mode=False)


@cache
def mixed_fma(format: Format, rounding: Rounding, *, saturates: bool) -> Op:
    name = f"fma.{rounding.value}{'.sat' * saturates}.f32.{format.name}"
    template = f"{name} $0, $1, $2, $3;"
    return _scalar_asm(name, template, "=f,h,h,f", FLOAT)


@cache
def negating_mixed_fma(format: Format, *, factor: bool, addend: bool) -> Op:
    """The same to nearest, with the negations where ptxas folds them."""
    steps, operands = [".reg .b16 a", ".reg .f32 c"], ["$1", "$2", "$3"]
    for index, register, type in [(0, "a", format.name)] * factor + [(2, "c", "f32")] * addend:
        steps.append(f"neg.{type} {register}, {operands[index]}")
        operands[index] = register
    name = f"fma.rn.f32.{format.name}"
    template = _steps(*steps, f"{name} $0, {', '.join(operands)}")
    return _scalar_asm(name, template, "=f,h,h,f", FLOAT)


def cvt_relu(format: Format) -> Op:
    return named(f"f2{format.name}.rn.relu")


exact_fpext = _scalar_asm("cvt.f32.f16", "cvt.f32.f16 $0, $1;", "=f,h", FLOAT)


high_half_of_word = _scalar_asm("mov.b32", "mov.b32 $0, {{0, $1}};", "=f,h", FLOAT)
"""A bf16 widened by one move, from whichever half of a register holds it."""


def _in_registers(name: str, *operands: Expr) -> Expr:
    """An instruction on registers of 16 or 32 bits, whose result is like its operands."""
    count, register = len(operands) + 1, _REGISTERS[operands[0].type.bits]
    template = f"{name} {', '.join(f'${number}' for number in range(count))};"
    return asm(name, template, "=" + ",".join(register * count))(*operands)


def _ptx_type(x: Expr) -> str:
    return x.format.name + "x2" * x.type.is_vector


def _sign_instruction(name: str, *, takes_vectors: bool) -> Op:
    def sign_instruction(x: Expr) -> Expr:
        return _in_registers(f"{name}.{_ptx_type(x)}", x)

    return composite(obeys_mode=False, takes_vectors=takes_vectors)(sign_instruction)


@composite(obeys_mode=False)
def saturating_sum(a: Expr, b: Expr) -> Expr:
    return _in_registers(f"add.rn.sat.{_ptx_type(a)}", a, b)


@composite(obeys_mode=False)
def fma_bf16(a: Expr, b: Expr, c: Expr) -> Expr:
    """LLVM can make no f32 add or multiply of it, whatever its operands are."""
    return _in_registers(f"fma.rn.{_ptx_type(a)}", a, b, c)


SIGN_INSTRUCTIONS = {
    (op, format): _sign_instruction(op.name[1:], takes_vectors=format is F16)
    for op in (ir.fneg, ir.fabs)
    for format in (F16, BF16, F32)
}
"""`neg` and `abs`, which give any NaN for a NaN, and which ptxas folds into their users."""


@cache
def to_bytes(rounding: Rounding, *, signed: bool) -> Op:
    """Two f32 rounded and clamped to the low bytes of a word, the first to the higher one."""
    name = f"cvt.pack.sat.{'s' if signed else 'u'}8.s32.b32"
    convert = f"cvt.{rounding.value}i.s32.f32"
    words = ".reg .s32 a, b", f"{convert} a, $1", f"{convert} b, $2"
    return _scalar_asm(name, _steps(*words, f"{name} $0, a, b, 0"), "=r,f,f", I32)


@cache
def to_integer(format: Format, rounding: Rounding, type: Type, *, signed: bool) -> Op:
    """A conversion that clamps. A byte comes in a whole word."""
    name = f"cvt.{rounding.value}i.{'s' if signed else 'u'}{type.bits}.{format.name}"
    result = I32 if type.bits == 8 else type
    constraints = f"={_REGISTERS[result.bits]},{_REGISTERS[format.bits]}"
    return _scalar_asm(name, f"{name} $0, $1;", constraints, result)


size_plus = _scalar_asm(
    "abs.add.f32",
    _steps(".reg .f32 size", "abs.f32 size, $1", "add.f32 $0, size, $2"),
    "=f,f,f",
    FLOAT,
)
"""|x| + c. Only without `.rn` does ptxas see that this is at least c. Nothing can fuse with it."""


@cache
def lop3(table: int) -> Op:
    """Any bitwise function of three words, by its truth table over 0xF0, 0xCC and 0xAA."""
    return asm("lop3", f"lop3.b32 $0, $1, $2, $3, {table:#x};", "=r,r,r,r", obeys_mode=False)


low_and_high = asm("prmt", "prmt.b32 $0, $1, $2, 0x7610;", "=r,r,r", obeys_mode=False)
"""The low half of one word and the high half of another. Poison in one does not spread."""


def negating_fma(*, factor: bool, addend: bool) -> Op:
    """`fma.rn.bf16x2` on words, with its first factor, its addend or both negated."""
    steps, operands = [".reg .b16 low, high", ".reg .b32 a, c"], ["$1", "$2", "$3"]
    for index, register in [(0, "a")] * factor + [(2, "c")] * addend:
        steps.append(f"mov.b32 {{{{low, high}}}}, {operands[index]}")
        steps += [
            "neg.bf16 low, low",
            "neg.bf16 high, high",
            f"mov.b32 {register}, {{{{low, high}}}}",
        ]
        operands[index] = register
    steps.append(f"fma.rn.bf16x2 $0, {', '.join(operands)}")
    return asm("fma.bf16x2", _steps(*steps), "=r,r,r,r", obeys_mode=False)


def _test(predicate: str) -> str:
    ordered, relation = predicate[0] == "o", predicate[1:]
    return {"ord": "num", "uno": "nan"}.get(predicate, relation + "u" * (not ordered))


@cache
def compare_mask(format: Format, predicate: str) -> Op:
    """All ones in each half of a word where LLVM's `predicate` holds between two words' halves."""
    name = f"set.{_test(predicate)}.u32.{format.name}x2"
    return asm(name, f"{name} $0, $1, $2;", "=r,r,r", obeys_mode=False)


def _flag(predicate: str) -> Op:
    def compare_flag(a: Expr, b: Expr) -> Expr:
        type = _ptx_type(a)
        return _in_registers(f"set.{_test(predicate)}.{type}.{type}", a, b)

    return composite(obeys_mode=False)(compare_flag)


PREDICATES = ("oeq", "ogt", "oge", "one", "ueq", "ugt", "uge", "une", "ord", "uno")
"""Those that are left once the operands may be exchanged."""
compare_flag = {predicate: _flag(predicate) for predicate in PREDICATES}
"""1.0 where the predicate holds between 16-bit floats, and else 0.0."""


ON_EITHER_WIDTH = (saturating_sum, fma_bf16, *SIGN_INSTRUCTIONS.values(), *compare_flag.values())
"""The floating-point instructions that are spelled for one lane or for two."""
magnitudes_reach = asm(
    "set.geu.f16x2",
    "{{ .reg .b32 size; abs.f16x2 size, $1; set.geu.u32.f16x2 $0, size, $2; }}",
    "=r,r,r",
    obeys_mode=False,
)
"""All ones in each half of a word whose f16 is NaN, or as large as that half of the limit."""
rcp_approx = named("rcp.approx.ftz.f")
sqrt_approx = named("sqrt.approx.ftz.f")
ex2_approx = named("ex2.approx.{0}")
ex2_approx_ftz = named("ex2.approx.ftz.{0}")
div_full = named("div.full")
div_approx = named("div.approx.ftz.f")
div_keeping = named("div.approx.f")
fabs, fabs_ftz = named("fabs.{0}"), named("fabs.ftz.{0}")
saturate = {flushes: named(f"saturate{ftz(flushes)}.f") for flushes in (False, True)}

TO_INTEGRAL = {"ceil": ir.ceil, "floor": ir.floor, "trunc": ir.ftrunc, "round": ir.roundeven}
MIN_MAX = {"fmin": ir.minimumnum, "fmax": ir.maximumnum}
_ROUNDED = {"add": ir.fadd, "mul": ir.fmul, "fma": ir.fma, "div": ir.fdiv, "sqrt": ir.sqrt}
GENERIC = {
    named(f"{name}{'.rn' * (name in _ROUNDED)}{ftz(flushes)}.f"): op
    for flushes in (False, True)
    for name, op in (TO_INTEGRAL | MIN_MAX | _ROUNDED).items()
}
"""For an f32 intrinsic, the operation that gives the same numbers but for flushing."""


def flushes_operands(op: Op) -> bool:
    """Whether it takes each subnormal f32 for the zero of that sign."""
    return op.name.startswith("nvvm.") and ".ftz" in op.name
