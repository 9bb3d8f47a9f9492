"""Where a pattern of AMD's back end, or a conversion, would go wrong."""

from collections.abc import Collection

from samebits.formats import BF16, F16, F32, F64, FloatClass, Flush, Format
from samebits.ops import amdgcn, ir
from samebits.ops.op import CONSTANT, GATHER, LANE, UNDEFINED, Op
from samebits.rewrite.analysis import facts, integer_range
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.rewrite.risks.idle import (
    Sign,
    forms,
    kept_operands,
    may_be_constant,
    may_be_constant_in,
    may_be_number,
    relation,
)
from samebits.rewrite.risks.kinds import (
    ARITHMETIC,
    COMPARES,
    CONVERSIONS,
    EXTREMA,
    MOVES,
    MUST_FLUSH,
    lacks_16_bit_registers,
    may_be,
    operand_format,
)
from samebits.rewrite.risks.walks import may_signal, origins_of, parts_of, reaches
from samebits.targets import Feature

_TAKE_NEGATION = (ir.fmul, ir.fdiv, ir.fma, ir.select, *CONVERSIONS)
_MAY_BE_UNDONE = (ir.xor, ir.and_, ir.or_, ir.add, ir.sub, ir.shl, ir.lshr, ir.trunc, ir.zext)
_BETWEEN_FORMATS = (*CONVERSIONS, ir.widen, ir.high_half)
_PASS_NEGATION = (*MOVES, *ARITHMETIC, amdgcn.fmed3)


def _negates(graph: Graph, node: Node) -> bool:
    return any(sign & Sign.OPPOSITE for _, sign in kept_operands(graph, node))


def _may_be_difference_from_zero(graph: Graph, node: Node) -> bool:
    """LLVM may spell it 0 - x."""
    *rest, last = node.args
    if node.op is ir.fma:
        is_sum = any(may_be_number(graph, x, one) for x in rest for one in (1, -1))
        has_zero = any(may_be_zero(graph, x) for x in rest)
        return is_sum and (has_zero or may_be_constant_in(graph, last, FloatClass.POSITIVE_ZERO))
    if node.op is ir.fsub and may_be_constant_in(graph, rest[0], FloatClass.POSITIVE_ZERO):
        return True
    zero = FloatClass.POSITIVE_ZERO if node.op is ir.fadd else FloatClass.NEGATIVE_ZERO
    orders = [node.args, node.args[::-1]] if node.op is ir.fadd else [node.args]
    return any(
        may_be_constant_in(graph, constant, zero)
        and any(
            _negates(graph, form) or form.op is ir.fsub
            for part in parts_of(graph, x, _TAKE_NEGATION)
            for form in forms(graph, part)  # also the steps on integers
        )
        for x, constant in orders
    )


def may_be_modifier(graph: Graph, node: Node) -> bool:
    """A user would take 0 - x for a negation, which differs for +0."""
    if graph.has_flag(node, "nsz") or not _may_be_difference_from_zero(graph, node):
        return False
    if not may_be(graph, node, FloatClass.ZERO | FloatClass.SUBNORMAL):
        return False
    # The user of a bf16 difference is its own narrowing.
    return node.type.format == BF16 or reaches(graph, node, _may_take_modifier)


def _may_take_modifier(user: Node, _: Node) -> bool:
    leaves = user.op is OPAQUE and user.site.statement.opcode in ("ret", "store")
    return user.op not in (LANE, GATHER) and not leaves


def is_one_in_size(graph: Graph, node: Node) -> bool:
    return may_be_number(graph, node, 1) or may_be_number(graph, node, -1)


def may_be_multiplied_out(graph: Graph, node: Node) -> bool:
    """LLVM would make v_mad of (x + 1) * y. That flushes, and it wants an operand with ninf."""

    def distributes(user: Node, _: Node) -> bool:
        if user.op not in (ir.fmul, ir.fma) or graph.has_flag(user, "reassoc"):
            return False
        return any(graph.has_flag(x, "ninf") for arg in user.args[:2] for x in forms(graph, arg))

    flushes = graph.environment.mode(operand_format(node)).output is Flush.PRESERVE_SIGN
    return flushes and graph.target.generation <= 10 and reaches(graph, node, distributes)


def may_be_zero(graph: Graph, node: Node) -> bool:
    return may_be_number(graph, node, 0)


def looks_like_clamp(graph: Graph, node: Node) -> bool:
    """Under a clamp, LLVM takes the max of one register and its negation for the clamp alone."""
    clamping = (*EXTREMA, ir.select, amdgcn.fmed3)
    is_clamped = reaches(graph, node, lambda user, _: user.op in clamping)
    return is_clamped and bool(relation(graph, *node.args) & ~Sign.SAME)


def _may_negate(graph: Graph, user: Node) -> bool:
    if user.op is ir.fsub:
        return any(may_be_zero(graph, x) for x in user.args)
    is_scaled = user.op is ir.fma and any(may_be_number(graph, x, -1) for x in user.args)
    return is_scaled or user.op in (ir.copysign, ir.xor, ir.or_) or _negates(graph, user)


def _reaches_negation(graph: Graph, node: Node) -> bool:
    return reaches(graph, node, lambda user, _: _may_negate(graph, user), _PASS_NEGATION)


def may_be_negated(graph: Graph, node: Node) -> bool:
    """LLVM would push a negation into the operands of a median, which a NaN makes lopsided."""
    bounds = {int(arg.value) for arg in node.args if arg.op is CONSTANT}
    is_clamp = bounds == {0, operand_format(node).one}
    if is_clamp or not any(may_be(graph, arg, FloatClass.NAN) for arg in node.args):
        return False
    return _reaches_negation(graph, node)


def is_just_below_one(graph: Graph, node: Node) -> bool:
    format = node.type.format
    return format is not None and may_be_number(graph, node, format.to_float(format.one - 1))


def may_show_infinity(graph: Graph, node: Node) -> bool:
    """The fraction of an infinity may be used, or the bits of a NaN."""
    floors = [
        floor
        for arg in node.args
        for difference in forms(graph, arg)
        if difference.op in (ir.fsub, ir.fadd) and not graph.has_flag(difference, "nnan")
        for operand in difference.args
        for floor in forms(graph, operand)
        if floor.op is ir.floor and may_be(graph, floor, FloatClass.INFINITY | FloatClass.NAN)
    ]
    return any(not _is_screened(node, floor.args[0]) for floor in floors)


def _is_screened(node: Node, x: Node) -> bool:
    """Only a select uses it, and takes something else where `x` is infinite."""
    while len(node.users) == 1 and (user := next(iter(node.users))).op is ir.select:
        test = user.args[0]
        if test.op is ir.fcmp["oeq"] and test.args[0].op is ir.fabs and user.args[1] is not node:
            size, bound = test.args
            is_infinity = bound.op is CONSTANT and bound.value == operand_format(test).infinity
            if is_infinity and size.args[0] is x:
                return True
        node = user
    return False


def may_lose_minus_zero(graph: Graph, node: Node) -> bool:
    """LLVM would narrow this product to f16 with a mix instruction that adds +0."""

    def narrows(user: Node, _: Node) -> bool:
        is_f16 = user.op is ir.fptrunc and user.type.format == F16
        return is_f16 and _may_narrow_minus_zero(graph, user)

    return not graph.has_flag(node, "nsz") and reaches(graph, node, narrows)


def _may_be_minus_zero(graph: Graph, node: Node) -> bool:
    return may_be(graph, node, FloatClass.NEGATIVE_ZERO)


def _may_narrow_minus_zero(graph: Graph, narrowing: Node) -> bool:
    """LLVM moves a later negation into the product, so then either zero counts."""
    x = narrowing.args[0]
    if graph.has_flag(narrowing, "nsz") or not may_be(graph, x, FloatClass.ZERO):
        return False
    return _may_be_minus_zero(graph, x) or _reaches_negation(graph, narrowing)


def may_narrow_product(graph: Graph, node: Node) -> bool:
    """LLVM may make a multiply of the operand, and narrow that with a mix that adds +0."""
    is_fused = graph.target.has(Feature.FMA_MIX)
    if not is_fused and graph.environment.f32.input is not Flush.PRESERVE_SIGN:
        return False

    def is_product(x: Node) -> bool:
        if x.op is ir.fmul:
            return not is_fused and not graph.has_flag(x, "nsz")
        if x.op is ir.fdiv:
            is_loose = any(flag in ("afn", "arcp") or flag[0] == "!" for flag in x.flags)
            divisor = x.args[1]
            is_odd = divisor.op is CONSTANT and int(divisor.value) & F32.fraction_mask
            return is_loose or (may_be_constant(graph, divisor) and not is_odd)
        if x.op is ir.fma:
            return not x.history and may_be_zero(graph, x.args[2])
        return x.op is ir.powi or (x.op is OPAQUE and "reduce.fmul" in x.site.statement.callee)

    has_product = any(is_product(x) for x in forms(graph, node.args[0]) if x.type.format == F32)
    return has_product and _may_narrow_minus_zero(graph, node)


def _is_joined(graph: Graph, node: Node, others: Collection[Op] = EXTREMA) -> bool:
    """LLVM may make one instruction of this min or max and another."""
    inner = (form for arg in node.args for form in forms(graph, arg, past=_BETWEEN_FORMATS))
    has_inner = any(form.op in others or _picks_compared(form) for form in inner)
    return has_inner or reaches(graph, node, lambda user, _: user.op in others)


def _picks_compared(node: Node) -> bool:
    """LLVM may make a min or max of this select."""
    test = node.args[0] if node.op is ir.select else None
    return test is not None and test.op in COMPARES and not set(test.args).isdisjoint(node.args)


def _kin(graph: Graph, node: Node) -> Collection[Op]:
    """Before gfx11 a min joins a max only as a median of constants, or past a negation."""
    near = parts_of(graph, node, (*EXTREMA, *MOVES))
    is_plain = not any(may_be_constant(graph, x) or _negates(graph, x) for x in near)
    if is_plain and graph.target.generation < 11 and not _reaches_negation(graph, node):
        return ir.MINIMA if node.op in ir.MINIMA else ir.MAXIMA
    return EXTREMA


def _may_become_a_shift(graph: Graph, node: Node) -> bool:
    """LLVM trusts a narrowing to give a quiet NaN, and then finds that it only widens a bf16."""
    sources = forms(graph, node, past=CONVERSIONS) if node.op is ir.fptrunc else ()
    return node.type.format == F32 and any(x.type.format == BF16 for x in sources)


def may_take_signalling(graph: Graph, node: Node) -> bool:
    """An operand may be a signaling NaN, which LLVM would forget to make quiet."""
    if graph.has_flag(node, "nnan"):
        return False
    if any(_may_become_a_shift(graph, x) for arg in node.args for x in forms(graph, arg)):
        return True
    raw = [x for x in node.args if may_signal(graph, x)]
    is_trusted = any(x.op in ARITHMETIC and kept_operands(graph, x) for x in raw)
    return bool(raw) and (is_trusted or _is_joined(graph, node))


def is_joined_out_of_order(graph: Graph, node: Node) -> bool:
    """LLVM would make (x, y, z) of x with (y, z), which a signaling NaN tells apart."""
    first, second = node.args
    if graph.has_flag(node, "nnan") or (first.op is node.op and _is_joinable(graph, first)):
        return False
    # The negation of a max is a min.
    inner = (
        x
        for form, sign in forms(graph, second).items()
        if form.op is node.op
        or (form.op in EXTREMA and sign & Sign.OPPOSITE)
        or _picks_compared(form)
        for x in form.args
        if x.type.format
    )
    return any(may_signal(graph, x) or may_signal(graph, first) for x in inner)


def _is_joinable(graph: Graph, node: Node) -> bool:
    return len(node.users) == 1 and not kept_operands(graph, node)


def must_be_quieted(graph: Graph, node: Node) -> bool:
    """A user would skip the quieting of a signaling NaN, trusting a shift to have done it."""

    def trusts(user: Node, _: Node) -> bool:
        if user.op in (ir.minnum, ir.maxnum):
            return not graph.has_flag(user, "nnan") and _is_joined(graph, user, _kin(graph, user))
        return user.op in (ir.minimumnum, ir.maximumnum, ir.canonicalize) or _picks_compared(user)

    return may_signal(graph, node.args[0]) and reaches(graph, node, trusts, MOVES)


def may_join_another_compare(graph: Graph, node: Node) -> bool:
    def joins(user: Node, _: Node) -> bool:
        return user.op in (ir.and_, ir.or_, ir.select) and user.type is node.type

    return reaches(graph, node, joins, (ir.xor,))


def is_wide_integer(graph: Graph, node: Node) -> bool:
    """The integer may have more digits than an f32."""
    readings = {user.op is ir.sitofp for user in node.users if user.op in (ir.sitofp, ir.uitofp)}
    bounds = (bound for signed in readings for bound in integer_range(node, signed=signed))
    return node.op is not CONSTANT and max(map(abs, bounds), default=0) > 1 << F32.precision


def may_spoil_neighbour(graph: Graph, node: Node) -> bool:
    """This byte may not fit, and ends up as a lane. An `or` passes its poison on by right."""

    def keeps_lanes(user: Node, _: Node) -> bool:
        return user.op in (GATHER, OPAQUE)

    known = facts(graph, node.args[0])
    may_overflow = known.low <= -1 or known.high >= 1 << node.type.bits
    return may_overflow and reaches(graph, node, keeps_lanes, lambda user: user.op is not ir.or_)


def may_skip_scaling(graph: Graph, node: Node) -> bool:
    """This exp2 of a widened f16 may give a subnormal that is used."""
    x = node.args[0]
    is_widened = any(form.type.format == F16 for form in forms(graph, x, past=CONVERSIONS))
    may_flush = graph.environment.f32.output is Flush.PRESERVE_SIGN
    if not is_widened or may_flush or graph.has_flag(node, "afn"):
        return False
    passing = (*MOVES, *EXTREMA)

    def shows(user: Node, _: Node) -> bool:
        return user.op not in passing and not (user.op is ir.fptrunc and user.type.format == F16)

    return facts(graph, x).low < F32.min_exponent and reaches(graph, node, shows, passing)


def is_multiplied_out(graph: Graph, node: Node) -> bool:
    """LLVM spells a power with this exponent as multiplies."""
    return node.op is CONSTANT and (not graph.is_for_size or int(node.value) < 8)


def is_native_ldexp(graph: Graph, node: Node) -> bool:
    """AMD has an instruction for an f16 and a 16-bit exponent."""
    has_it = graph.target.has(Feature.AMDGCN, Feature.F16_MATH)
    keeps = graph.environment.general.input not in MUST_FLUSH
    return has_it and keeps and operand_format(node) == F16 and node.args[1].type.bits == 16


def crashes_on_constant(graph: Graph, node: Node) -> bool:
    """LLVM crashes making a subnormal lane canonical where it does not know how."""
    mode = graph.environment.general
    is_known = mode.input is mode.output and mode.input in (Flush.IEEE, Flush.PRESERVE_SIGN)
    return not is_known and may_be_constant_in(graph, node, FloatClass.SUBNORMAL)


def _has_either_zero(graph: Graph, node: Node) -> bool:
    """Its zero may have either sign, and no second user could see the other."""
    is_alone = sum(node.users.values()) == 1
    if node.op is LANE:
        node = node.args[0]
        is_alone &= all(user.op is LANE for user in node.users)
    return is_alone and node.op in ARITHMETIC and graph.has_flag(node, "nsz")


def has_minus_zero_lane(graph: Graph, node: Node) -> bool:
    """LLVM would pack a constant -0 and a variable as if the constant were +0."""
    for low, high in zip(node.args[::2], node.args[1::2], strict=False):
        if (low.op is CONSTANT and high.op is CONSTANT) or UNDEFINED in (low.op, high.op):
            continue
        if _may_fold_to_minus_zero(graph, low) or _may_fold_to_minus_zero(graph, high):
            return True
    return False


def _may_fold_to_minus_zero(graph: Graph, lane: Node) -> bool:
    # What LLVM knows of integers may decide any select.
    for arm in origins_of(lane, (ir.select,)):
        if may_be_constant_in(graph, arm, FloatClass.NEGATIVE_ZERO):
            return not _has_either_zero(graph, lane)
    return False


def mistakes_sign_source(graph: Graph, node: Node) -> bool:
    """LLVM would take a sign past its conversions, from a format that it cannot read it in."""
    sign = node.args[1]
    sources = {form.type.format for form in parts_of(graph, sign, (ir.select, *CONVERSIONS))}

    def has(format: Format) -> bool:
        """Whether LLVM may end up with a copysign in this format."""
        is_narrowed = node.type.bits > 16 and reaches(
            graph, node, lambda user, _: user.op is ir.fptrunc and user.type.format == format, MOVES
        )
        return node.type.format == format or is_narrowed

    if any(source in sources and has(other) for source, other in ((F16, BF16), (BF16, F16))):
        return True
    is_direct = node.type.bits == 16 and sign.op is ir.fptrunc and operand_format(sign) == F64
    return node.site.is_vector and F64 in sources and not is_direct and (has(F16) or has(BF16))


def has_its_sign_set(graph: Graph, node: Node) -> bool:
    """It may be a NaN whose sign a user sets."""
    setting = (ir.fabs, ir.copysign, ir.and_, ir.or_)
    is_set = reaches(graph, node, lambda user, _: user.op in setting, CONVERSIONS)
    return is_set and may_be(graph, node, FloatClass.NAN)


def feeds_copysign(graph: Graph, node: Node) -> bool:
    return reaches(graph, node, lambda user, _: user.op is ir.copysign, CONVERSIONS)


def is_negated_as_whole(graph: Graph, node: Node) -> bool:
    """LLVM would change the sign of this vector of selected words as of one wide float."""

    def negates(user: Node, _: Node) -> bool:
        return user.op in (ir.fsub, ir.fabs, ir.and_) or _may_negate(graph, user)

    words = forms(graph, node.args[0], past=_MAY_BE_UNDONE)
    signs = [sign for word, sign in words.items() if word.op is ir.select]
    if any(sign != Sign.SAME for sign in signs):
        return True
    is_selected = node.op is ir.flush or bool(signs)
    return is_selected and reaches(graph, node, negates, lambda user: user.op is not OPAQUE)


def holds_back_algebra(graph: Graph, node: Node) -> bool:
    """Without this fence, a flag on either side of it would let LLVM change a value."""

    def is_loose(near: Node) -> bool:
        return not near.flags.isdisjoint(("reassoc", "arcp", "afn"))

    before = parts_of(graph, node.args[0], MOVES)
    return any(map(is_loose, before)) or reaches(graph, node, lambda user, _: is_loose(user), MOVES)


def may_be_negated_legacy(graph: Graph, node: Node) -> bool:
    """Before gfx8, a negation leads LLVM back from a select of words to one of floats."""
    is_legacy = lacks_16_bit_registers(graph.target)
    return is_legacy and reaches(graph, node, lambda user, _: _may_negate(graph, user), MOVES)


def is_minus_zero_from_square(graph: Graph, node: Node) -> bool:
    """It may be the -0 of an x * x + y that underflows, which LLVM rules out."""
    squares = (
        part
        for part in parts_of(graph, node, (*MOVES, *CONVERSIONS, *EXTREMA))
        if part.op is ir.fma and relation(graph, *part.args[:2]) & Sign.SAME
    )
    return any(_may_be_minus_zero(graph, square) for square in squares)
