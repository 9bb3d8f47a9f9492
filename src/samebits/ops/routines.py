"""Operations that only the repairs use."""

from collections.abc import Callable
from functools import cache

from samebits.formats import BF16, F16, F32, F64, Format
from samebits.ir.types import I1, I32, Type, floating, struct
from samebits.ops import ir
from samebits.ops.op import Expr, Form, Op
from samebits.ops.registry import asm, composite, instruction, intrinsic

fence = intrinsic("arithmetic.fence.{0}", obeys_mode=False)
"""The value itself, at no cost, but LLVM's patterns and folds do not see through it."""
freeze = instruction("freeze", Form.UNARY, obeys_mode=False)
leading_zeros = intrinsic("ctlz.{0}", scalar_operands=(1,))
scalar_canonicalize = ir.by_lanes(ir.canonicalize)

_PTX_REGISTERS = {F16: "h", BF16: "h", F32: "f", F64: "d", None: "b"}


def _field(name: str, part: str, index: int, second: Type | None = None) -> Op:
    """One of the two results of an intrinsic, under the name that `passes.unbundling` gives it."""
    call = Op(name, Form.CALL, f"llvm.{name}.{{0}}" + (f".{second}" if second else ""))

    def expansion(x: Expr) -> Expr:
        both = Expr(call, struct((x.type, second or x.type)), (x,))
        return ir.field(both, index)

    result = second if index else None
    text = f"{name}.{part}.{{0}}"
    return intrinsic(text, expansion=expansion, result=result, takes_vectors=False, foreign=True)


frexp_fraction, frexp_exponent = (
    _field("frexp", "fraction", 0, I32),
    _field("frexp", "exponent", 1, I32),
)
FREXP = (frexp_fraction, frexp_exponent)
modf_fraction, modf_whole = _field("modf", "fraction", 0), _field("modf", "whole", 1)


@cache
def _ptx(mnemonic: str, constraints: str, result: Type) -> Op:
    operands = ", ".join(f"${index}" for index in range(constraints.count(",") + 1))
    template = f"{mnemonic} {operands};"
    return asm(
        mnemonic, template, constraints, result=result, takes_vectors=False, obeys_mode=False
    )


def ptx(mnemonic: str, to: Type | None = None) -> Callable[..., Expr]:
    """One PTX instruction, to which LLVM can add no `.ftz`."""

    def build(*operands: Expr) -> Expr:
        result = I1 if mnemonic.startswith("setp") else to or operands[0].type.scalar
        types = (result, *(operand.type for operand in operands))
        registers = (
            _PTX_REGISTERS[type.format] if type.bits != 32 or type.format else "r" for type in types
        )
        return _ptx(mnemonic, "=" + ",".join(registers), result)(*operands)

    return build


@composite(obeys_mode=False, takes_vectors=False)
def veiled(x: Expr, key: Expr) -> Expr:
    """The same bits, of which LLVM knows none. Veils with different constant keys are unrelated."""
    word, zero = ir.bits_of(x), ir.sub(ir.bits_of(fence(key)), ir.bits_of(key))
    if word.type.bits < I32.bits:
        zero = ir.trunc(zero, to=word.type)
    elif word.type.bits > I32.bits:
        zero = ir.shl(ir.zext(zero, to=word.type), I32.bits)
    # Not an xor: two of those would cancel.
    return ir.bitcast(ir.sub(word, zero), to=x.type)


def minus_zero(type: Type) -> Expr:
    """As a constant it would take a register; as a negated zero it is free."""
    return ir.fneg(fence(ir.zero(type)))


def is_nan(x: Expr) -> Expr:
    """On integers, which no denormal mode touches."""
    return ir.icmp["ugt"](magnitude(x), x.format.infinity)


def magnitude(x: Expr) -> Expr:
    return ir.and_(ir.bits_of(x), x.format.magnitude_mask)


def from_bits(word: Expr, format: Format) -> Expr:
    return ir.bitcast(word, to=floating(format))
