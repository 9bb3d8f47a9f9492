"""Where a change of sign or a select would become arithmetic, and that would show."""

from samebits.formats import BF16, F64, FloatClass, Flush
from samebits.ops import ir
from samebits.ops.op import CONSTANT, Form
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.risks.flushing import (
    flushing_of,
    has_ftz,
    is_flushed,
    shows_subnormals,
    surely_flushes,
)
from samebits.rewrite.risks.walks import (
    ARITHMETIC,
    COMPARES,
    EXTREMA,
    MOVES,
    MUST_FLUSH,
    SUMS_AND_PRODUCTS,
    is_foldable,
    may_be,
    operand_format,
    origins_of,
    past_repeats,
    past_signs,
    reaches,
)
from samebits.targets import Feature, Isa


def _shows_nan(node: Node) -> bool:
    """Whether the sign or the payload of a NaN may be seen."""

    def passes(user: Node) -> bool:
        # NVIDIA's f64 instructions and its widenings keep a payload; all others drop it.
        is_arithmetic = user.op in ARITHMETIC or user.op is ir.canonicalize
        reads_f64 = is_arithmetic and operand_format(user) == F64
        return user.op in MOVES or user.op is ir.fpext or reads_f64

    def shows(user: Node, value: Node) -> bool:
        if user.op is ir.copysign and user.args[1] is value:
            return True
        is_math = user.op.form is not Form.STRUCTURE and user.op.obeys_mode
        is_instruction = user.op.form is Form.ASM or user.op.name.startswith("nvvm.")
        return user.op not in MOVES and not is_math and not is_instruction

    is_wide = node.type.format == F64
    return reaches(node, (lambda user: user.op in MOVES) if is_wide else passes, shows)


def _has_any_nan(node: Node) -> bool:
    """Whether it is arithmetic, whose NaN has any sign and payload, and no other user sees that."""
    watching = (u for u in node.users if not u.op.obeys_mode or u.op.form is Form.STRUCTURE)
    return node.op in ARITHMETIC and len(list(watching)) < 2


def _is_telling_sign(node: Node) -> bool:
    """The sign may be known, or of another format: a copysign then becomes abs and neg."""
    origins = origins_of(node, (ir.fneg, ir.select, ir.fmul, ir.ldexp, ir.canonicalize))
    telling = (ir.fabs, ir.copysign, ir.bitcast, ir.uitofp, ir.sitofp, ir.fpext, ir.fptrunc)
    return any(
        x.op in telling or is_foldable(x) or (x.op in EXTREMA and any(map(is_foldable, x.args)))
        for x in origins
    )


def changes_more_than_sign(graph: Graph, node: Node) -> bool:
    """PTX's neg and abs would replace a NaN, or flush a subnormal."""
    x, format = node.args[0], operand_format(node)
    if node.op is ir.copysign and format.bits > 16 and not has_ftz(graph):
        sign = node.args[1]
        if not _is_telling_sign(sign) and past_signs(sign) is not past_signs(x):
            return False
    if node.op is ir.copysign and has_ftz(graph) and any(u.op is ir.fptrunc for u in node.users):
        return True  # LLVM narrows first, and then changes the sign of an f16
    # Without an instruction of its own, a 16-bit fabs is done in f32.
    flushes = (
        format != F64
        and has_ftz(graph)
        and (format != BF16 or not graph.target.has(Feature.BF16_FMA))
    )
    if flushes and not is_flushed(graph, x) and shows_subnormals(graph, node):
        return True
    if graph.has_flag(node, "nnan") or not may_be(graph, x, FloatClass.NAN) or not _shows_nan(node):
        return False
    is_free = node.op is ir.fneg or (node.op is ir.fabs and format != F64)
    return not (is_free and _has_any_nan(x))


def negates_by_adding(graph: Graph, node: Node) -> bool:
    """LLVM would negate two f32 with a packed add, which is arithmetic."""
    if node.op is ir.fabs and node.args[0].op not in (ir.bitcast, ir.fneg, ir.copysign):
        return False
    is_free = (
        node.op is ir.fneg and node.args[0].op in SUMS_AND_PRODUCTS and _has_any_nan(node.args[0])
    )
    return node.site.is_vector and not is_free and _shows_nan(node)


def becomes_wrong_extremum(graph: Graph, node: Node) -> bool:
    """LLVM would make a min or max of this select, with another zero, NaN or subnormal."""
    condition = node.args[0]
    # One side of an `and` or an `or` may turn out to say nothing.
    tests = condition.args if condition.op in (ir.and_, ir.or_) else [condition]
    return any(_is_wrong_extremum(graph, node, test) for test in tests)


def _is_wrong_extremum(graph: Graph, node: Node, test: Node) -> bool:
    _, if_true, if_false = node.args
    predicate = test.op.name.removeprefix("fcmp ")
    if test.op not in COMPARES or predicate in ("ord", "uno"):
        return False
    left, right = test.args
    if predicate[1] not in "gl":
        # Two equal arms are one to LLVM, but a flushed subnormal equals zero.
        reads_zero = graph.environment.mode(operand_format(test)).input in MUST_FLUSH
        return reads_zero and {left, right} == {if_true, if_false}
    if _may_equal(left, if_true) and _may_equal(right, if_false):
        is_max = predicate[1] == "g"
    elif _may_equal(left, if_false) and _may_equal(right, if_true):
        is_max = predicate[1] == "l"
    else:
        return False
    on_nan = if_true if predicate[0] == "u" else if_false
    has_no_nan = graph.has_flag(test, "nnan") or graph.has_flag(node, "nnan")
    if not has_no_nan and may_be(graph, on_nan, FloatClass.NAN):
        return False
    on_number = if_false if on_nan is if_true else if_true
    # The select's nnan does not cover the arm that it leaves, but LLVM no longer quiets that.
    signals = (
        has_no_nan and not graph.has_flag(test, "nnan") and graph.target.has(Feature.IEEE_MODE_BIT)
    )
    if signals and may_be(graph, on_number, FloatClass.SIGNALING_NAN):
        return True
    on_tie, other = (if_true, if_false) if predicate[2] == "e" else (if_false, if_true)
    if (
        any(flushing_of(graph, node, operand_format(node)))
        or graph.environment.mode(operand_format(node)).input is not Flush.IEEE
    ):
        takes_zero = on_tie.op is CONSTANT and not may_be(graph, on_tie, ~FloatClass.ZERO)
        if not (takes_zero and surely_flushes(graph, test)) and not is_flushed(graph, node):
            return True
    low, high = FloatClass.NEGATIVE_ZERO, FloatClass.POSITIVE_ZERO
    loser, winner = (low, high) if is_max else (high, low)
    return (
        not graph.has_flag(node, "nsz")
        and may_be(graph, on_tie, loser)
        and may_be(graph, other, winner)
    )


def _may_equal(compared: Node, arm: Node) -> bool:
    """As LLVM matches them: past conversions, and with either zero."""
    compared, arm = past_repeats(compared), past_repeats(arm)
    one, other = compared.type.format, arm.type.format
    if compared.op is CONSTANT and arm.op is CONSTANT and one and other:
        return one.to_float(int(compared.value)) == other.to_float(int(arm.value))
    return arm is compared or (arm.op in (ir.fpext, ir.fptrunc) and arm.args[0] is compared)


def returns_compared_nan(graph: Graph, node: Node) -> bool:
    """The select gives the constant that a value equals, or fails to differ from as a NaN."""
    if graph.target.isa is Isa.PTX:
        return False
    test = node.args[0]
    while test.op is ir.xor:
        test = test.args[0]
    if test.op not in (ir.fcmp["one"], ir.fcmp["ueq"]) or graph.has_flag(test, "nnan"):
        return False
    arms = node.args[1:]
    if arms[0] is arms[1]:
        return False
    for compared in test.args:
        is_arm = compared in arms or (is_foldable(compared) and any(map(is_foldable, arms)))
        may_be_constant = any(map(is_foldable, origins_of(compared, (*MOVES, *EXTREMA))))
        if is_arm and may_be_constant and may_be(graph, compared, FloatClass.NORMAL):
            return True
    return False
