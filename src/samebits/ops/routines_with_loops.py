"""Functions of LLVM IR, for the operations that need a loop.

The `exact_` ones only say what a routine must compute, whatever the caller's denormal mode, so that
the loop is tested once and not for each mode. They never reach the output.
"""

from functools import cache

from samebits.formats import Format
from samebits.ir.literals import spell_scalar
from samebits.ir.types import floating
from samebits.ops.op import Form, Op

# The significands are whole numbers, so no float here is subnormal. Each turn scales the remainder
# so little that the rounded quotient is off by under one, which keeps the fma exact.
_REMAINDER = """\
entry:
  %x.fixed = freeze {T} %x
  %y.fixed = freeze {T} %y
  %x.bits = bitcast {T} %x.fixed to {I}
  %y.bits = bitcast {T} %y.fixed to {I}
  %x.size = and {I} %x.bits, {magnitude}
  %y.size = and {I} %y.bits, {magnitude}
  %y.less = add {I} %y.size, -1
  %x.bad = icmp uge {I} %x.size, {infinity}
  %y.bad = icmp uge {I} %y.less, {infinity}
  %invalid = or i1 %x.bad, %y.bad
  %smaller = icmp ult {I} %x.size, %y.size
  %is.plain = or i1 %invalid, %smaller
  %plain = select i1 %invalid, {I} {nan}, {I} %x.bits
  br i1 %is.plain, label %done, label %start
start:
{x_parts}{y_parts}  %gap = sub i32 %x.exponent, %y.exponent
  %inverse = fdiv {T} {one}, %y.whole
  br label %turn
turn:
  %rest = phi {T} [ %x.whole, %start ], [ %rest.next, %turn ]
  %left = phi i32 [ %gap, %start ], [ %left.next, %turn ]
  %is.last = icmp ule i32 %left, {stride}
  %step = select i1 %is.last, i32 %left, i32 {stride}
  %left.next = sub i32 %left, %step
  %step.wide = {widen} i32 %step to {I}
  %step.field = shl {I} %step.wide, {fraction}
  %scale.bits = add {I} %step.field, {one_bits}
  %scale = bitcast {I} %scale.bits to {T}
  %scaled = fmul {T} %rest, %scale
  %ratio = fmul {T} %scaled, %inverse
  %quotient = call {T} @llvm.rint.{name}({T} %ratio)
  %negated = fneg {T} %quotient
  %rest.next = call {T} @llvm.fma.{name}({T} %negated, {T} %y.whole, {T} %scaled)
  br i1 %is.last, label %finish, label %turn
finish:
  %is.over = fcmp olt {T} %rest.next, {zero}
  %raised = fadd {T} %rest.next, %y.whole
  %whole = select i1 %is.over, {T} %raised, {T} %rest.next
  %whole.bits = bitcast {T} %whole to {I}
  %whole.field = lshr {I} %whole.bits, {fraction}
  %whole.exponent = {narrow} {I} %whole.field to i32
  %biased = add i32 %whole.exponent, %y.exponent
  %exponent = sub i32 %biased, {bias_and_fraction}
  %tail = and {I} %whole.bits, {fraction_mask}
  %digits = or {I} %tail, {hidden}
  %is.normal = icmp sgt i32 %exponent, 0
  %up = add i32 %exponent, -1
  %up.wide = {widen} i32 %up to {I}
  %field = shl {I} %up.wide, {fraction}
  %normal = add {I} %digits, %field
  %down = sub i32 1, %exponent
  %down.wide = {widen} i32 %down to {I}
  %subnormal = lshr {I} %digits, %down.wide
  %nonzero = select i1 %is.normal, {I} %normal, {I} %subnormal
  %is.zero = fcmp oeq {T} %whole, {zero}
  %size = select i1 %is.zero, {I} 0, {I} %nonzero
  %sign = xor {I} %x.bits, %x.size
  %signed = or {I} %size, %sign
  br label %done
done:
  %bits = phi {I} [ %plain, %entry ], [ %signed, %finish ]
  %result = bitcast {I} %bits to {T}
  ret {T} %result
"""

# A nonzero finite number as `whole`, with every digit before the point, and a biased exponent.
_PARTS = """\
  %{v}.is.subnormal = icmp ult {I} %{v}.size, {hidden}
  %{v}.marked = or {I} %{v}.size, {whole_bits}
  %{v}.offset = bitcast {I} %{v}.marked to {T}
  %{v}.count = fsub {T} %{v}.offset, {whole_one}
  %{v}.count.bits = bitcast {T} %{v}.count to {I}
  %{v}.normal = select i1 %{v}.is.subnormal, {I} %{v}.count.bits, {I} %{v}.size
  %{v}.tail = and {I} %{v}.normal, {fraction_mask}
  %{v}.whole.bits = or {I} %{v}.tail, {whole_bits}
  %{v}.whole = bitcast {I} %{v}.whole.bits to {T}
  %{v}.field = lshr {I} %{v}.normal, {fraction}
  %{v}.biased = {narrow} {I} %{v}.field to i32
  %{v}.excess = select i1 %{v}.is.subnormal, i32 {subnormal_excess}, i32 0
  %{v}.exponent = sub i32 %{v}.biased, %{v}.excess
"""

_POWER = """\
entry:
  %n = freeze i32 %y
  %is.negative = icmp slt i32 %n, 0
  %opposite = sub i32 0, %n
  %count = select i1 %is.negative, i32 %opposite, i32 %n
  br label %turn
turn:
  %product = phi {T} [ {one}, %entry ], [ %product.next, %turn ]
  %power = phi {T} [ %x, %entry ], [ %square, %turn ]
  %left = phi i32 [ %count, %entry ], [ %left.next, %turn ]
  %is.odd = trunc i32 %left to i1
  %more = fmul {T} %product, %power
  %product.next = select i1 %is.odd, {T} %more, {T} %product
  %square = fmul {T} %power, %power
  %left.next = lshr i32 %left, 1
  %is.last = icmp eq i32 %left.next, 0
  br i1 %is.last, label %done, label %turn
done:
  %inverse = fdiv {T} {one}, %product.next
  %result = select i1 %is.negative, {T} %inverse, {T} %product.next
  ret {T} %result
"""


def _routine(name: str, format: Format, parameters: str, body: str) -> Op:
    symbol = f"samebits_{name}_{format}"
    definition = f"define internal {format.llvm} @{symbol}({parameters}) nounwind {{\n{body}}}"
    return Op(name, Form.CALL, symbol, definition=definition, obeys_mode=False, transcendental=True)


@cache
def keeping_subnormals(op: Op, format: Format) -> Op:
    """An intrinsic of one operand, as LLVM compiles it for a function that keeps subnormals."""
    type = format.llvm
    call = f"call {type} @{op.text.format(format)}({type} %x)"
    return _routine(op.name, format, f"{type} %x", f"  %result = {call}\n  ret {type} %result\n")


@cache
def exact_frem(format: Format) -> Op:
    """`frem` as a function that keeps subnormals has it."""
    body = f"  %result = frem {format.llvm} %x, %y\n  ret {format.llvm} %result\n"
    return _routine("frem", format, f"{format.llvm} %x, {format.llvm} %y", body)


@cache
def remainder(format: Format) -> Op:
    """The same for f32 or f64, by long division."""
    type, is_wide = floating(format), format.bits > 32
    whole_bits = format.encode(2.0**format.fraction_bits)
    words = {
        "T": type,
        "I": f"i{format.bits}",
        "name": format.name,
        "widen": "zext" if is_wide else "bitcast",
        "narrow": "trunc" if is_wide else "bitcast",
        "magnitude": format.magnitude_mask,
        "infinity": format.infinity,
        "nan": format.quiet_nan,
        "fraction": format.fraction_bits,
        "fraction_mask": format.fraction_mask,
        "hidden": format.min_normal,
        "bias_and_fraction": format.bias + format.fraction_bits,
        "subnormal_excess": format.bias + format.fraction_bits - 1,
        "stride": format.precision - 4,
        "one_bits": format.one,
        "whole_bits": whole_bits,
        "one": spell_scalar(type, format.one),
        "zero": spell_scalar(type, 0),
        "whole_one": spell_scalar(type, whole_bits),
    }
    parts = {f"{name}_parts": _PARTS.format(v=name, **words) for name in "xy"}
    return _routine(
        "remainder",
        format,
        f"{format.llvm} %x, {format.llvm} %y",
        _REMAINDER.format(**words, **parts),
    )


@cache
def exact_powi(format: Format) -> Op:
    """`llvm.powi` as a function that keeps subnormals has it."""
    type = format.llvm
    call = f"call {type} @llvm.powi.{format}.i32({type} %x, i32 %y)"
    return _routine(
        "powi", format, f"{format.llvm} %x, i32 %y", f"  %result = {call}\n  ret {type} %result\n"
    )


@cache
def power(format: Format) -> Op:
    """The same by squaring and multiplying."""
    body = _POWER.format(T=format.llvm, one=spell_scalar(floating(format), format.one))
    return _routine("power", format, f"{format.llvm} %x, i32 %y", body)
