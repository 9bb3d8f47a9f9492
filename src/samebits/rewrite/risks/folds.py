"""Where a pattern of AMD's back end, or a conversion, would go wrong."""

from samebits.formats import BF16, F16, F32, FloatClass, Flush
from samebits.ops import amdgcn, ir
from samebits.ops.op import CONSTANT, GATHER, LANE, UNDEFINED
from samebits.rewrite.analysis import facts
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.rewrite.risks.walks import (
    ARITHMETIC,
    COMPARES,
    EXTREMA,
    MOVES,
    MUST_FLUSH,
    constant_size,
    is_foldable,
    may_be,
    may_fold,
    operand_format,
    origins_of,
    past_signs,
    reaches,
)
from samebits.targets import Feature

_SPECIAL = FloatClass.NAN | FloatClass.INFINITY


def may_be_modifier(graph: Graph, node: Node) -> bool:
    """A user would take 0 - x for a negation, which differs for +0."""
    x = node.args[node.args[0].op is CONSTANT]
    if graph.has_flag(node, "nsz") or not may_be(graph, x, FloatClass.ZERO | FloatClass.SUBNORMAL):
        return False
    # The user of a bf16 difference is its own narrowing.
    return node.type.format == BF16 or reaches(node, (LANE, GATHER), _may_take_modifier)


def _may_take_modifier(user: Node, _: Node) -> bool:
    leaves = user.op is OPAQUE and user.site.statement.opcode in ("ret", "store")
    return user.op not in (LANE, GATHER) and not leaves


def looks_like_clamp(graph: Graph, node: Node) -> bool:
    """Under a clamp, LLVM takes the max of one register and its negation for the clamp alone."""
    one, other = node.args
    if one is other or past_signs(one) is not past_signs(other):
        return False
    return reaches(
        node,
        (ir.fneg, ir.canonicalize),
        lambda user, _: user.op in (*EXTREMA, ir.select, amdgcn.fmed3),
    )


def _may_negate(user: Node, _: Node) -> bool:
    if user.op in (ir.fneg, ir.copysign, ir.xor, ir.or_):
        return True
    sizes = set(map(constant_size, user.args))
    if user.op in (ir.fmul, ir.fdiv, ir.fma):
        return operand_format(user).one in sizes
    return user.op is ir.fsub and 0 in sizes


def may_be_negated(graph: Graph, node: Node) -> bool:
    """LLVM would push a negation into the operands of a median, which a NaN makes lopsided."""
    bounds = {int(arg.value) for arg in node.args if arg.op is CONSTANT}
    is_clamp = bounds == {0, operand_format(node).one}
    if is_clamp or not any(may_be(graph, arg, FloatClass.NAN) for arg in node.args):
        return False
    passes = (*MOVES, *ARITHMETIC, ir.canonicalize, amdgcn.fmed3, ir.bitcast)
    return reaches(node, passes, _may_negate)


def may_show_infinity(graph: Graph, node: Node) -> bool:
    """The fraction of an infinity may be used."""
    difference = next((arg for arg in node.args if arg.op is ir.fsub), None)
    if difference is None or difference.args[1].op is not ir.floor:
        return False
    x = difference.args[0]
    if graph.has_flag(difference, "nnan") or not may_be(graph, x, FloatClass.INFINITY):
        return False

    def screens(user: Node, value: Node) -> bool:
        test = user.args[0] if user.op is ir.select else user
        if test.op is ir.fcmp["oeq"] and test.args[0].op is ir.fabs:
            is_infinity = (
                test.args[1].op is CONSTANT and test.args[1].value == operand_format(test).infinity
            )
            return is_infinity and test.args[0].args[0] is x and user.args[1] is not value
        return False

    while len(node.users) == 1 and (user := next(iter(node.users))).op is ir.select:
        if screens(user, node):
            return False
        node = user
    return True


def may_lose_minus_zero(graph: Graph, node: Node) -> bool:
    """LLVM would narrow this product to f16 with a mix instruction that adds +0."""
    if graph.has_flag(node, "nsz"):
        return False
    negated = any(user.op is ir.fneg for user in node.users)
    if not may_be(graph, node, FloatClass.ZERO if negated else FloatClass.NEGATIVE_ZERO):
        return False
    return reaches(
        node,
        (ir.fneg,),
        lambda user, _: (
            user.op is ir.fptrunc and user.type.format == F16 and not graph.has_flag(user, "nsz")
        ),
    )


def may_narrow_product(graph: Graph, node: Node) -> bool:
    """LLVM may make a multiply of the operand, and narrow that with a mix that adds +0."""
    is_fused = graph.target.has(Feature.FMA_MIX)
    if not is_fused and graph.environment.f32.input is not Flush.PRESERVE_SIGN:
        return False
    x = node.args[0]
    if graph.has_flag(node, "nsz") or not may_be(graph, x, FloatClass.NEGATIVE_ZERO):
        return False
    while x.op is ir.fneg:
        x = x.args[0]
    if graph.has_flag(x, "nsz") and x.op is not ir.fsub:
        return False
    if x.op is ir.fmul:
        return not is_fused
    if x.op is ir.fdiv:
        is_loose = any(flag in ("afn", "arcp") or flag[0] == "!" for flag in x.flags)
        size = constant_size(x.args[1])
        is_power = is_foldable(x.args[1]) if size is None else not size & F32.fraction_mask
        return is_loose or is_power
    if x.op is OPAQUE:
        return x.site.statement.opcode == "freeze" or "reduce.fmul" in x.site.statement.text
    has_product = x.op is ir.fma or any(past_signs(a).op in (ir.fmul, ir.fdiv) for a in x.args)
    return x.op is ir.powi or (has_product and _may_vanish(graph, x))


def _may_vanish(graph: Graph, node: Node) -> bool:
    if node.op is ir.select:
        test, if_true, if_false = node.args
        return if_true is if_false or (test.op in COMPARES and _may_be_decided(graph, test))
    return node.op is ir.canonicalize or (node.op in ARITHMETIC and may_fold(graph, node))


def _may_be_decided(graph: Graph, test: Node) -> bool:
    """Whether LLVM may know the outcome of a compare."""
    left, right = test.args
    is_special = any(x.op is CONSTANT and may_be(graph, x, _SPECIAL) for x in test.args)
    return left is right or is_special or is_foldable(test.args[left.op is CONSTANT])


def may_join_signalling(graph: Graph, node: Node) -> bool:
    """An operand may be a signaling NaN, and LLVM may join this with another min or max."""
    if graph.has_flag(node, "nnan"):
        return False

    def vanishes(other: Node) -> bool:
        return other.op is ir.select and _may_vanish(graph, other)

    inner = (x for arg in node.args for x in (arg.args[1:] if vanishes(arg) else [arg]))
    is_joined = any(x.op in EXTREMA for x in inner) or reaches(
        node, vanishes, lambda user, _: user.op in EXTREMA
    )
    raw = (
        arg
        for arg in node.args
        if past_signs(arg).op not in ARITHMETIC or past_signs(arg).op is ir.fpext
    )
    return is_joined and any(may_be(graph, arg, FloatClass.SIGNALING_NAN) for arg in raw)


def is_wide_integer(graph: Graph, node: Node) -> bool:
    """The integer may have more digits than an f32."""
    if node.op in (ir.zext, ir.sext):
        return node.args[0].type.bits > F32.precision
    if node.op is ir.and_:
        return not any(a.op is CONSTANT and int(a.value) < 1 << F32.precision for a in node.args)
    if node.op in (ir.lshr, ir.ashr) and node.args[1].op is CONSTANT:
        return node.type.bits - int(node.args[1].value) > F32.precision
    return node.op is not CONSTANT


def may_skip_scaling(graph: Graph, node: Node) -> bool:
    """This exp2 of a widened f16 may give a subnormal that is used."""
    x = node.args[0]
    if x.op is not ir.fpext or operand_format(x) != F16 or graph.has_flag(node, "afn"):
        return False
    is_narrowed = all(user.op is ir.fptrunc and user.type.format == F16 for user in node.users)
    return facts(graph, x).low < F32.min_exponent and not is_narrowed


def is_native_ldexp(graph: Graph, node: Node) -> bool:
    """AMD has an instruction for an f16 and a 16-bit exponent."""
    has_it = graph.target.has(Feature.AMDGCN, Feature.F16_MATH)
    keeps = graph.environment.general.input not in MUST_FLUSH
    return has_it and keeps and operand_format(node) == F16 and node.args[1].type.bits == 16


def crashes_on_constant(graph: Graph, node: Node) -> bool:
    """LLVM crashes making a subnormal lane canonical where it does not know how."""
    mode = graph.environment.general
    is_known = mode.input is mode.output and mode.input in (Flush.IEEE, Flush.PRESERVE_SIGN)
    return not is_known and 0 < (constant_size(node) or 0) < F16.min_normal


def has_minus_zero_lane(graph: Graph, node: Node) -> bool:
    """LLVM would pack a constant -0 and a variable as if the constant were +0."""
    for pair in zip(node.args[::2], node.args[1::2], strict=False):
        constants = [lane for lane in pair if is_foldable(lane)]
        is_mixed = len(constants) == 1 and not any(lane.op is UNDEFINED for lane in pair)
        if is_mixed and may_be(graph, constants[0], FloatClass.NEGATIVE_ZERO):
            return True
    return False


def must_be_quieted(graph: Graph, node: Node) -> bool:
    """A user would skip the quieting of a signaling NaN, trusting a shift to have done it."""
    quieting = (ir.minimumnum, ir.maximumnum, ir.canonicalize)
    may_signal = may_be(graph, node.args[0], FloatClass.SIGNALING_NAN)
    return may_signal and reaches(node, MOVES, lambda user, _: user.op in quieting)


def is_negated_as_whole(graph: Graph, node: Node) -> bool:
    """LLVM would negate this vector of selected words as one wide float: in its last lane only."""
    is_selected = node.op is ir.flush or node.args[0].op is ir.select
    passes = (*MOVES, *ARITHMETIC, ir.canonicalize)
    return is_selected and reaches(
        node, passes, lambda user, value: user.op is ir.fsub or _may_negate(user, value)
    )


def is_joined_out_of_order(graph: Graph, node: Node) -> bool:
    """LLVM would make (x, y, z) of x with (y, z), which a signaling NaN tells apart."""
    first, second = node.args
    if graph.has_flag(node, "nnan") or second.op is not node.op or first.op is node.op:
        return False
    return any(may_be(graph, x, FloatClass.SIGNALING_NAN) for x in (first, *second.args))


def holds_back_algebra(graph: Graph, node: Node) -> bool:
    """Without this fence, a flag on either side of it would let LLVM change a value."""

    def is_loose(near: Node) -> bool:
        return not near.flags.isdisjoint(("reassoc", "arcp", "afn"))

    before = origins_of(node.args[0], MOVES)
    return any(map(is_loose, before)) or reaches(node, MOVES, lambda user, _: is_loose(user))
