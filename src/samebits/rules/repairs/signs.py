"""fneg, fabs and copysign may change only the sign bit, but LLVM selects arithmetic for them."""

from samebits.formats import BF16, F16, FORMATS, Environment
from samebits.ir.types import DOUBLE, I16
from samebits.ops import ir
from samebits.ops.op import Expr, Op
from samebits.ops.routines import from_bits, magnitude
from samebits.rewrite.repair_profit import at, changes_more_than_sign, negates_by_adding
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.repairs.steps import IN_ANY_MODE, as_read
from samebits.targets import Feature


def _negated(x: Expr) -> Expr:
    return from_bits(ir.xor(ir.bits_of(x), x.format.sign_mask), x.format)


@rule(Phase.REPAIR, formats=FORMATS, over={"op": (ir.fneg, ir.fabs, ir.copysign)}, on=Feature.PTX)
def sign_by_bits(x: Expr, sign: Expr, *, op: Op) -> Rewrite:
    """A change of sign on integers, since PTX's neg and abs replace a NaN and may flush."""
    format = x.format
    signed = ir.or_(magnitude(x), ir.and_(ir.bits_of(sign), format.sign_mask))
    match, emit = {
        ir.fneg: (ir.fneg(x), _negated(x)),
        ir.fabs: (ir.fabs(x), from_bits(magnitude(x), format)),
        ir.copysign: (ir.copysign(x, sign), from_bits(signed, format)),
    }[op]
    return Rewrite(match, emit, when=(at(match, changes_more_than_sign),))


_scalar_fneg = ir.by_lanes(ir.fneg)


@rule(Phase.REPAIR, on=(Feature.AMDGCN, Feature.PACKED_F32))
def negate_f32_by_lanes(x: Expr) -> Rewrite:
    """Each f32 of a vector negated alone, since LLVM negates two with a packed add."""
    match = ir.fneg(x)
    return Rewrite(match, _scalar_fneg(x), when=(at(match, negates_by_adding),))


@rule(Phase.REPAIR, formats=(F16, BF16), leaves={"wide": DOUBLE}, on=Feature.AMDGCN, **IN_ANY_MODE)
def sign_of_f64(x: Expr, wide: Expr, *, mode: Environment) -> Rewrite:
    """A 16-bit copysign from an f64, whose packed form LLVM gives the wrong bit."""
    top = ir.trunc(ir.lshr(ir.bits_of(as_read(wide, mode)), 48), to=I16)
    match = ir.copysign(x, ir.fptrunc(wide, to=x.type))
    return Rewrite(match, ir.copysign(x, from_bits(top, x.format)))
