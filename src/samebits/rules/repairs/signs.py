"""fneg, fabs and copysign may change only the sign bit, but LLVM selects arithmetic for them."""

from samebits.formats import BF16, F16, F32, F64, FORMATS, Environment, Format
from samebits.ir.types import DOUBLE, FLOAT, I16, Type, floating, integer
from samebits.ops import ir
from samebits.ops.op import LEAF, Expr, Op, bits, number
from samebits.ops.routines import fence, from_bits, veiled
from samebits.rewrite.conditions import Flagged
from samebits.rewrite.profit import not_
from samebits.rewrite.risks.folds import (
    feeds_copysign,
    has_its_sign_set,
    is_minus_zero_from_square,
    is_negated_as_whole,
    may_be_zero,
    mistakes_sign_source,
)
from samebits.rewrite.risks.kinds import EXTREMA
from samebits.rewrite.risks.moves import (
    becomes_sign_change,
    changes_more_than_sign,
    flushes_once_narrowed,
    is_computed_again,
    is_taken_for_positive,
    is_taken_to_keep_its_sign,
    negates_by_adding,
    takes_sign_past_conversion,
)
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.repairs.steps import IN_ANY_MODE, WITHOUT_16_BIT_REGISTERS, flushed, hidden
from samebits.targets import Feature

_CHANGES = ("-|x|", "-x", "|x|", "copysign")
_MASKS = {"op": (ir.xor, ir.and_, ir.or_)}


def _mask(format: Format, op: Op) -> int:
    return format.magnitude_mask if op is ir.and_ else format.sign_mask


@rule(Phase.REPAIR, formats=FORMATS, over=_MASKS, on=Feature.PTX)
def mask_as_sign_change(x: Expr, *, op: Op) -> Rewrite:
    """A mask on the sign bit as the fneg or fabs that LLVM would make of it, to be repaired."""
    changed = {ir.xor: ir.fneg(x), ir.and_: ir.fabs(x), ir.or_: ir.fneg(ir.fabs(x))}[op]
    return Rewrite(from_bits(op(ir.bits_of(x), _mask(x.format, op)), x.format), changed)


def _hiding_mask(format: Format, op: Op) -> Rewrite:
    word, mask = Expr(LEAF, integer(format.bits), value="word"), _mask(format, op)
    match, emit = op(word, mask), op(word, ir.bits_of(fence(bits(floating(format), mask))))
    return Rewrite(match, emit, when=(at(match, becomes_sign_change),))


@rule(Phase.REPAIR, over={**_MASKS, "like": (F16, F32, F64)}, on=Feature.PTX)
def mask_stays_a_mask(*, op: Op, like: Format) -> Rewrite:
    """Any other mask on the sign bit hidden, so that LLVM makes no neg or abs of it."""
    return _hiding_mask(like, op)


@rule(Phase.REPAIR, over=_MASKS, on=(Feature.AMDGCN, Feature.PACKED_F32))
def packed_mask_stays_a_mask(*, op: Op) -> Rewrite:
    """A mask on the sign bits of a vector hidden, so that LLVM makes no packed add of it."""
    return _hiding_mask(F32, op)


def _by_masks(x: Expr, sign: Expr, change: str) -> tuple[Expr, Expr]:
    format, word = x.format, ir.bits_of(x)
    top, rest = (
        ir.bits_of(fence(bits(x.type, mask))) for mask in (format.sign_mask, format.magnitude_mask)
    )
    signed = ir.or_(ir.and_(word, rest), ir.and_(ir.bits_of(sign), top))
    match, emit = {
        "-|x|": (ir.fneg(ir.fabs(x)), ir.or_(word, top)),
        "-x": (ir.fneg(x), ir.xor(word, top)),
        "|x|": (ir.fabs(x), ir.and_(word, rest)),
        "copysign": (ir.copysign(x, sign), signed),
    }[change]
    return match, from_bits(emit, format)


@rule(Phase.REPAIR, formats=FORMATS, over={"change": _CHANGES}, on=Feature.PTX)
def sign_by_bits(x: Expr, sign: Expr, *, change: str) -> Rewrite:
    """A change of sign by hidden masks, since PTX's neg and abs replace a NaN and may flush."""
    match, emit = _by_masks(x, sign, change)
    return Rewrite(match, emit, when=(at(match, changes_more_than_sign),))


@rule(Phase.REPAIR, formats=FORMATS, over={"change": _CHANGES}, **WITHOUT_16_BIT_REGISTERS)
def sign_in_a_word(x: Expr, sign: Expr, *, change: str) -> Rewrite | None:
    """A change of sign by masks, since LLVM does it in f32 where it has no 16-bit registers."""
    match, emit = _by_masks(x, sign, change)
    if x.format.bits == 16:
        return Rewrite(match, emit)
    when = (at(match, flushes_once_narrowed),)
    return Rewrite(match, emit, when=when) if change == "copysign" else None


@rule(
    Phase.REPAIR,
    formats=(F16,),
    over={"to": (FLOAT, DOUBLE)},
    **WITHOUT_16_BIT_REGISTERS,
    **IN_ANY_MODE,
)
def sign_is_set_after_widening(x: Expr, *, to: Type) -> Rewrite:
    """A widening hidden from a fabs, which LLVM would do first, leaving a NaN's sign open."""
    match = ir.fpext(x, to=to)
    return Rewrite(match, hidden(ir.fpext(x, to=to)), when=(at(match, has_its_sign_set),))


_SCALAR_SIGNS = {op: ir.by_lanes(op) for op in (ir.fneg, ir.fabs, ir.copysign)}


@rule(Phase.REPAIR, over={"op": tuple(_SCALAR_SIGNS)}, on=(Feature.AMDGCN, Feature.PACKED_F32))
def negate_f32_by_lanes(x: Expr, sign: Expr, *, op: Op) -> Rewrite:
    """Each f32 of a vector negated alone, since LLVM negates two with a packed add."""
    # The fabs of what is known to be negative becomes a negation, as does a known sign.
    operands = (x, sign) if op is ir.copysign else (x,)
    match = op(*operands)
    return Rewrite(match, _SCALAR_SIGNS[op](*operands), when=(at(match, negates_by_adding),))


@rule(
    Phase.PACK,
    lanes=(2,),
    formats=(F16, BF16),
    leaves={"wide": DOUBLE},
    on=Feature.AMDGCN,
    **IN_ANY_MODE,
)
def sign_of_f64(x: Expr, wide: Expr, *, mode: Environment) -> Rewrite:
    """A 16-bit copysign from an f64, whose packed form LLVM gives the wrong bit."""
    top = ir.trunc(ir.lshr(ir.bits_of(flushed(wide, mode.general.input)), 48), to=I16)
    match = ir.copysign(x, ir.fptrunc(wide, to=x.type.scalar))
    return Rewrite(match, ir.copysign(x, from_bits(top, x.format)))


@rule(Phase.REPAIR, formats=FORMATS, on=Feature.AMDGCN)
def sign_source_is_hidden(x: Expr, sign: Expr) -> Rewrite:
    """A converted sign hidden: LLVM aborts on mixed 16-bit formats, and misreads an f64."""
    match = ir.copysign(x, sign)
    return Rewrite(match, ir.copysign(x, hidden(sign)), when=(at(match, mistakes_sign_source),))


@rule(Phase.REPAIR, formats=FORMATS)
def nan_has_one_sign(x: Expr, sign: Expr) -> Rewrite:
    """A converted sign hidden, or a NaN could have one sign here and another for other users."""
    match = ir.copysign(x, sign)
    when = (at(match, takes_sign_past_conversion),)
    return Rewrite(match, ir.copysign(x, hidden(sign)), when=when)


@rule(Phase.REPAIR, formats=FORMATS, on=Feature.AMDGCN)
def negated_nan_is_the_same_nan(x: Expr) -> Rewrite:
    """A shared result hidden from its negation, for which LLVM would compute another NaN."""
    match = ir.fneg(x)
    return Rewrite(match, ir.fneg(hidden(x)), when=(at(match, is_computed_again),))


@rule(
    Phase.REPAIR,
    formats=FORMATS,
    over={"op": EXTREMA},
    on=Feature.AMDGCN,
    **IN_ANY_MODE,
)
def extremum_has_any_nan(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """An extremum hidden from a fabs, which LLVM drops where both operands have one sign."""
    match = op(a, b)
    # Not `hidden`: LLVM still tells the sign of that.
    emit = veiled(op(a, b), number(FLOAT, 1))
    return Rewrite(match, emit, when=(at(match, is_taken_to_keep_its_sign),))


@rule(Phase.REPAIR, formats=(F16,), on=Feature.TRUE16, **IN_ANY_MODE)
def canonical_half_is_hidden(x: Expr) -> Rewrite:
    """A canonicalize hidden from a copysign, which loses a uniform one where LLVM drops it."""
    match = ir.canonicalize(x)
    return Rewrite(match, hidden(ir.canonicalize(x)), when=(at(match, feeds_copysign),))


_BY_LANES = {op: ir.by_lanes(op) for op in (ir.bitcast, ir.flush)}


@rule(Phase.REPAIR, formats=(F32, F64), over={"op": tuple(_BY_LANES)}, on=Feature.AMDGCN)
def selected_words_by_lanes(x: Expr, *, op: Op) -> Rewrite:
    """Selected words made floats one by one, or a negation would reach only the last of them."""
    source = Expr(LEAF, ir.bits_of(x).type, value="words") if op is ir.bitcast else x
    match, emit = (each(source, to=x.type.scalar) for each in (op, _BY_LANES[op]))
    return Rewrite(match, emit, when=(at(match, is_negated_as_whole),))


@rule(Phase.REPAIR, formats=FORMATS, **IN_ANY_MODE)
def root_forgets_nsz(x: Expr) -> Rewrite:
    """sqrt without its nsz, for which LLVM takes the root of -0 to be +0 and leaves it -0."""
    match = ir.sqrt(x)
    when = Flagged(match, "nsz"), at(match, is_taken_for_positive)
    return Rewrite(match, ir.sqrt(x), when=when, keeps_flags=True, drops_flags=frozenset({"nsz"}))


@rule(Phase.REPAIR, formats=FORMATS, over={"op": (ir.fadd, ir.fsub)}, **IN_ANY_MODE)
def sum_with_zero_stays(x: Expr, zero: Expr, *, op: Op) -> Rewrite:
    """x + 0 with its zero hidden, since LLVM drops it where it wrongly knows that x is not -0."""
    match = op(x, zero)
    when = at(zero, may_be_zero), at(x, is_minus_zero_from_square), not_(Flagged(match, "nsz"))
    return Rewrite(match, op(x, hidden(zero)), when=when)
