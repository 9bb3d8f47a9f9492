"""Where a change of sign or a select would become arithmetic, and that would show."""

import math
from collections.abc import Iterator

from samebits.formats import BF16, F32, F64, FloatClass, Flush
from samebits.ops import ir, nvvm, routines
from samebits.ops.op import CONSTANT, Form
from samebits.rewrite.analysis import facts
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.risks.flushing import (
    flushing_of,
    has_ftz,
    is_flushed,
    shows_subnormals,
    surely_flushes,
)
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
    SUMS_AND_PRODUCTS,
    lacks_16_bit_registers,
    may_be,
    operand_format,
)
from samebits.rewrite.risks.walks import float_forms, may_signal, parts_of, reaches
from samebits.targets import Feature, Isa

_KEEP_BITS = (*MOVES, ir.widen)
_KEEPING_ASM = ("cvt.f32.f16", "cvt.f64.f32", "mov.", "lop3", "prmt")
_KEEP_SIGN = (ir.select, ir.widen, ir.high_half, ir.bitcast, *CONVERSIONS, *EXTREMA)
_ODD_FUNCTIONS = frozenset((*CONVERSIONS, *ir.TO_INTEGRAL, ir.canonicalize))


def shows_nan(graph: Graph, node: Node) -> bool:
    """Whether the sign or the payload of a NaN may be seen."""

    def passes(user: Node) -> bool:
        # NVIDIA's f64 instructions and its widenings keep a payload; all others drop it.
        is_arithmetic = user.op in ARITHMETIC or user.op is ir.canonicalize
        reads_f64 = is_arithmetic and operand_format(user) == F64
        keeps = user.op is ir.fpext or user.op.name.startswith(_KEEPING_ASM)
        return user.op in _KEEP_BITS or keeps or reads_f64

    def shows(user: Node, value: Node) -> bool:
        if user.op is ir.copysign and user.args[1] is value:
            return True
        is_math = user.op.computes and user.op.obeys_mode
        is_instruction = user.op.form is Form.ASM or user.op.name.startswith("nvvm.")
        return not (is_math or is_instruction or user.op in (*_KEEP_BITS, *nvvm.ON_EITHER_WIDTH))

    is_wide = node.type.format == F64
    return reaches(graph, node, shows, MOVES if is_wide else passes)


def _watchers(node: Node) -> list[Node]:
    """The users that take its bits as they are."""
    return [user for user in node.users if not user.op.obeys_mode or not user.op.computes]


def _has_any_nan(node: Node) -> bool:
    """Whether it is arithmetic, whose NaN has any sign and payload, and no other user sees that."""
    return node.op in ARITHMETIC and len(_watchers(node)) < 2


def _shares_its_nan(graph: Graph, node: Node) -> bool:
    """Two users may see the sign of its NaN, so LLVM must not work it out anew for one."""
    watching = _watchers(node)
    is_shared = len(watching) > 1 or any(u.op in MOVES and len(u.users) > 1 for u in watching)
    return is_shared and may_be(graph, node, FloatClass.NAN)


def takes_sign_past_conversion(graph: Graph, node: Node) -> bool:
    """This copysign would take the sign that a NaN had before it was converted."""
    sources = forms(graph, node.args[1], past=CONVERSIONS)
    return any(x.op in CONVERSIONS and _shares_its_nan(graph, x) for x in sources)


def is_computed_again(graph: Graph, node: Node) -> bool:
    """For -f(-x), LLVM would compute f(x) beside the f(-x) that another user keeps."""
    return any(
        x.op in _ODD_FUNCTIONS
        and _shares_its_nan(graph, x)
        and any(sign & ~Sign.SAME for sign in forms(graph, x.args[0]).values())
        for x in forms(graph, node.args[0])
    )


def _is_telling_sign(graph: Graph, node: Node) -> bool:
    """The sign may be known, or of another format: a copysign then becomes abs and neg."""
    telling = (ir.fabs, ir.copysign, ir.bitcast, ir.uitofp, ir.sitofp, *CONVERSIONS)
    parts = parts_of(graph, node, (ir.select, ir.fmul, ir.fdiv, ir.ldexp, *EXTREMA))
    return any(x.op in telling or may_be_constant(graph, x) for x in parts)


def _sets_sign(node: Node) -> bool:
    if node.op is ir.bitcast:
        return node.args[0].op in (ir.and_, ir.or_, ir.lshr, ir.zext)
    if node.op in (ir.and_, ir.or_):
        tops = (int(x.value) >> x.type.scalar.bits - 1 for x in node.args if x.op is CONSTANT)
        return (node.op is ir.or_) in tops
    return node.op in (ir.fabs, ir.copysign)


def is_taken_to_keep_its_sign(graph: Graph, node: Node) -> bool:
    """LLVM would give this extremum's NaN the sign of its operands, and drop a user's fabs."""
    if not any(map(_sets_sign, parts_of(graph, node, _KEEP_SIGN))) or graph.has_flag(node, "nnan"):
        return False
    # LLVM quiets all but a bf16 first, and then one number is enough to make a number.
    one_will_do = node.op in (ir.minimum, ir.maximum) or node.type.format == BF16
    if not (any if one_will_do else all)(may_be(graph, x, FloatClass.NAN) for x in node.args):
        return False
    is_set = reaches(graph, node, lambda user, _: _sets_sign(user), (*MOVES, *_KEEP_SIGN))
    return is_set and all(x.op is ir.widen or _is_telling_sign(graph, x) for x in node.args)


def flushes_once_narrowed(graph: Graph, node: Node) -> bool:
    """LLVM would narrow before this copysign, and then flush the narrow value."""
    if graph.target.isa is Isa.PTX:
        flushes = has_ftz(graph)
    else:
        flushes = graph.environment.general.input is not Flush.IEEE
    return flushes and reaches(graph, node, lambda user, _: user.op is ir.fptrunc)


def _loses_subnormal(graph: Graph, node: Node) -> bool:
    """It would show if this change of sign flushed."""
    return not is_flushed(graph, node.args[0]) and shows_subnormals(graph, node)


def _is_negated_for_its_sign(graph: Graph, node: Node) -> bool:
    """LLVM leaves the size of this copysign undefined, and `neg` loses the sign if that is NaN."""

    def takes_sign(user: Node, value: Node) -> bool:
        return user.op is ir.bitcast or (user.op is ir.copysign and user.args[1] is value)

    def negates(user: Node, value: Node) -> bool:
        signs = (sign for x, sign in kept_operands(graph, user) if x.current() is value)
        return Sign.OPPOSITE in signs and reaches(graph, user, takes_sign)

    return reaches(graph, node, negates)


def changes_more_than_sign(graph: Graph, node: Node) -> bool:
    """PTX's neg and abs would replace a NaN, or flush a subnormal."""
    x, format = node.args[0], operand_format(node)
    if node.op is ir.copysign and _is_negated_for_its_sign(graph, node):
        return True
    if node.op is ir.copysign and format.bits > 16 and not has_ftz(graph):
        sign = node.args[1]
        if not _is_telling_sign(graph, sign) and not relation(graph, x, sign):
            return False
    if node.op is ir.copysign and flushes_once_narrowed(graph, node):
        return True
    # Without an instruction of its own, a 16-bit fabs is done in f32.
    flushes = (
        format != F64
        and has_ftz(graph)
        and (format != BF16 or not graph.target.has(Feature.BF16_FMA))
    )
    if flushes and _loses_subnormal(graph, node):
        return True
    if (
        graph.has_flag(node, "nnan")
        or not may_be(graph, x, FloatClass.NAN)
        or not shows_nan(graph, node)
    ):
        return False
    is_free = node.op is ir.fneg or (node.op is ir.fabs and format != F64)
    return not (is_free and _has_any_nan(x))


def negates_by_adding(graph: Graph, node: Node) -> bool:
    """LLVM would negate two f32 with a packed add, which is arithmetic."""
    is_plain = all(
        x.op not in (ir.bitcast, ir.fneg, ir.copysign) for x in forms(graph, node.args[0])
    )
    if node.op is ir.fabs and is_plain:
        return False
    if node.op is ir.copysign and not _is_telling_sign(graph, node.args[1]):
        return False
    if not node.site.is_vector:
        return False
    if any(flushing_of(graph, node, F32)) and _loses_subnormal(graph, node):
        return True
    x = node.args[0]
    is_free = node.op is ir.fneg and x.op in SUMS_AND_PRODUCTS and _has_any_nan(x)
    return not (is_free or graph.has_flag(node, "nnan")) and shows_nan(graph, node)


def becomes_sign_change(graph: Graph, node: Node) -> bool:
    """LLVM would make a faulty fneg or fabs of this mask on the bits of a float."""
    format = next((x.type.format for x in float_forms(graph, node)), None)
    is_concerned = graph.target.isa is Isa.PTX or (node.site.is_vector and format == F32)
    return (
        bool(format)
        and is_concerned
        and reaches(graph, node, lambda user, _: bool(user.type.format), _is_hidden_flip)
    )


def _is_hidden_flip(node: Node) -> bool:
    """Two with the same hidden mask cancel."""
    masks = (arg.args[0] for arg in node.args if arg.op is ir.bitcast)
    return node.op is ir.xor and any(mask.op is routines.fence for mask in masks)


def _tests(graph: Graph, condition: Node) -> Iterator[tuple[Node, bool]]:
    """The compares that a condition may come down to, and whether each may be inverted."""
    for form, sign in forms(graph, condition).items():
        if form.op in COMPARES:
            yield form, bool(sign & Sign.OPPOSITE)
        elif form.op in (ir.and_, ir.or_):
            # One side may turn out to say nothing.
            yield from (
                (test, bool(sign & Sign.OPPOSITE)) for test in form.args if test.op in COMPARES
            )


def becomes_wrong_extremum(graph: Graph, node: Node) -> bool:
    """LLVM would make a min or max of this select, with another zero, NaN or subnormal."""
    condition, *arms = node.args
    return any(
        _is_wrong_extremum(graph, node, test, *order)
        for test, is_inverted in _tests(graph, condition)
        for order in ([arms, arms[::-1]] if is_inverted else [arms])
    )


def _is_wrong_extremum(graph: Graph, node: Node, test: Node, if_true: Node, if_false: Node) -> bool:
    predicate = test.op.name.removeprefix("fcmp ")
    if predicate in ("ord", "uno"):
        return False
    left, right = test.args
    matches = _may_equal_in_size if reaches(graph, node, _drops_sign) else _may_equal
    is_straight = matches(graph, left, if_true) and matches(graph, right, if_false)
    is_crossed = matches(graph, left, if_false) and matches(graph, right, if_true)
    if not (is_straight or is_crossed):
        return predicate[1] in "gl" and _is_negated_extremum(graph, node, test, if_true, if_false)
    if predicate[1] not in "gl":
        # Two equal arms are one to LLVM, but a flushed subnormal equals zero.
        return graph.environment.mode(operand_format(test)).input in MUST_FLUSH
    breaks_ties = predicate in ("ole", "oge", "ult", "ugt")
    if breaks_ties and _takes_either_zero(graph, node, if_true, if_false):
        return True
    if _drops_largest_bound(graph, node, if_true, if_false):
        return True
    on_nan, on_number = (if_true, if_false) if predicate[0] == "u" else (if_false, if_true)
    has_no_nan = graph.has_flag(test, "nnan") or graph.has_flag(node, "nnan")
    if not has_no_nan and all(may_be(graph, x, FloatClass.NAN) for x in float_forms(graph, on_nan)):
        return False  # no min or max keeps a NaN of just one operand
    on_tie, other = (if_true, if_false) if predicate[2] == "e" else (if_false, if_true)
    # Where both arms may be constants, it may turn out to be a min or a max.
    as_max, as_min = (is_straight, is_crossed) if predicate[1] == "g" else (is_crossed, is_straight)
    return (
        _keeps_signaling_nan(graph, node, test, on_number)
        or _flushes_otherwise(graph, node, test, on_tie)
        or (as_max and _orders_zeros(graph, node, lower=on_tie, higher=other))
        or (as_min and _orders_zeros(graph, node, lower=other, higher=on_tie))
    )


def _keeps_signaling_nan(graph: Graph, node: Node, test: Node, arm: Node) -> bool:
    """The select's nnan does not cover the arm that it leaves, but LLVM no longer quiets that."""
    is_uncovered = graph.has_flag(node, "nnan") and not graph.has_flag(test, "nnan")
    if not (is_uncovered and graph.target.has(Feature.IEEE_MODE_BIT)):
        return False
    return any(may_signal(graph, x) for x in parts_of(graph, arm, EXTREMA))


def _flushes_otherwise(graph: Graph, node: Node, test: Node, on_tie: Node) -> bool:
    """A select moves a subnormal as it is, and a min or max need not."""
    format = operand_format(node)
    if (
        not any(flushing_of(graph, node, format))
        and graph.environment.mode(format).input is Flush.IEEE
    ):
        return False
    takes_zero = on_tie.op is CONSTANT and not may_be(graph, on_tie, ~FloatClass.ZERO)
    # Before gfx9, min and max ignore the mode.
    takes_zero &= graph.target.isa is Isa.PTX or graph.target.has(Feature.PACKED_F16)
    return not (takes_zero and surely_flushes(graph, test)) and not is_flushed(graph, node)


def _orders_zeros(graph: Graph, node: Node, *, lower: Node, higher: Node) -> bool:
    """To the compare -0 and +0 are a tie, and to a min or max they are not."""
    return (
        not graph.has_flag(node, "nsz")
        and may_be(graph, lower, FloatClass.NEGATIVE_ZERO)
        and may_be(graph, higher, FloatClass.POSITIVE_ZERO)
    )


def _drops_largest_bound(graph: Graph, node: Node, *arms: Node) -> bool:
    """A select's flags do not cover the arm that it leaves, but those of a min or max would."""
    format = operand_format(node)
    sizes = {"ninf": format.to_float(format.max_finite), "nnan": math.inf}
    bounds = [size for flag, size in sizes.items() if graph.has_flag(node, flag)]
    return any(
        may_be_number(graph, arm, x * sign) for arm in arms for x in bounds for sign in (1, -1)
    )


def _is_legacy(graph: Graph, node: Node) -> bool:
    return lacks_16_bit_registers(graph.target) and node.type.format == F32


def _is_negated_extremum(graph: Graph, node: Node, test: Node, *arms: Node) -> bool:
    """A negation and a constant may become a legacy min or max, or a median, with wrong signs."""
    if graph.target.isa is Isa.PTX or not any(may_be_constant(graph, arm) for arm in arms):
        return False
    is_limited = any(form.op in EXTREMA for x in test.args for form in forms(graph, x))
    if not (is_limited or _is_legacy(graph, node)):
        return False
    return any(relation(graph, x, arm) & Sign.OPPOSITE for x in test.args for arm in arms)


def _takes_either_zero(graph: Graph, node: Node, *arms: Node) -> bool:
    """Before gfx8 it becomes a legacy min or max, which breaks some ties the other way."""
    if not _is_legacy(graph, node) or graph.has_flag(node, "nsz"):
        return False
    return all(may_be(graph, arm, FloatClass.ZERO) for arm in arms)


def _may_equal(graph: Graph, compared: Node, arm: Node) -> bool:
    """As LLVM matches them: past conversions, and with either zero."""
    if may_be_constant(graph, compared) and may_be_constant(graph, arm):
        one, other = facts(graph, compared), facts(graph, arm)
        if one.low <= other.high and other.low <= one.high:
            return True
    converted = (form.args[0] for form in forms(graph, arm) if form.op in CONVERSIONS)
    return any(relation(graph, compared, x) & Sign.SAME for x in (arm, *converted))


def _may_be_opposite(graph: Graph, bound: Node, arm: Node) -> bool:
    """LLVM moves a negation from one side of a compare to the other."""
    if not (may_be_constant(graph, bound) and may_be_constant(graph, arm)):
        return False
    one, other = facts(graph, bound), facts(graph, arm)
    return -one.high <= other.high and other.low <= -one.low


def _drops_sign(user: Node, value: Node) -> bool:
    """LLVM then takes the changes of sign out of a select's arms."""
    return user.op in (ir.fabs, ir.copysign) and user.args[0] is value


def _may_equal_in_size(graph: Graph, compared: Node, arm: Node) -> bool:
    is_signed_form = bool(relation(graph, compared, arm)) or _may_be_opposite(graph, compared, arm)
    return is_signed_form or _may_equal(graph, compared, arm)


def returns_compared_nan(graph: Graph, node: Node) -> bool:
    """The select gives the constant that a value equals, or fails to differ from as a NaN."""
    condition, *arms = node.args
    # LLVM makes one compare of two that are joined.
    is_joined = any(form.op in (ir.and_, ir.or_) for form in forms(graph, condition))
    compared = (
        x
        for test, _ in (_tests(graph, condition) if graph.target.isa is Isa.AMDGCN else ())
        if is_joined or test.op in (ir.fcmp["one"], ir.fcmp["ueq"])
        if not graph.has_flag(test, "nnan")
        for x in test.args
    )
    return any(
        any(
            may_be_constant_in(graph, y, FloatClass.NORMAL)
            for y in parts_of(graph, x, (*MOVES, *EXTREMA))
        )
        and any(_may_equal(graph, x, arm) or _may_be_opposite(graph, x, arm) for arm in arms)
        for x in compared
    )


def is_taken_for_positive(graph: Graph, node: Node) -> bool:
    """It may be -0, which LLVM rules out, and a user without nsz could be folded for that."""

    def trusts(user: Node, _: Node) -> bool:
        is_sum = user.op in SUMS_AND_PRODUCTS and any(may_be_number(graph, x, 0) for x in user.args)
        reads_sign = user.op in (ir.fabs, ir.copysign, ir.bitcast, ir.is_fpclass)
        return (is_sum or reads_sign) and not graph.has_flag(user, "nsz")

    may_be_zero = may_be(graph, node, FloatClass.ZERO)
    return may_be_zero and reaches(graph, node, trusts, lambda user: bool(user.type.format))


def compares_wrongly(graph: Graph, node: Node) -> bool:
    """LLVM would make a select of this min or max, whose compare ignores -0 or flushes."""
    return not graph.has_flag(node, "nsz") or has_ftz(graph)
