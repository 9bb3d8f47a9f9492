"""Where a fault of LLVM 22 can occur. These keep a repair free elsewhere; no proof assumes them.

Each errs towards yes. Repairs visit users first, so a value's users are already in final form.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from samebits.formats import BF16, F16, F32, F64, FloatClass, Flush, Format
from samebits.ops import amdgcn, ir, routines
from samebits.ops.op import CONSTANT, GATHER, LANE, UNDEFINED, Expr, Form, Op
from samebits.rewrite.analysis import facts
from samebits.rewrite.conditions import Bindings, Condition
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.targets import Feature, Isa

Test = Callable[[Graph, Node], bool]

SUMS_AND_PRODUCTS = (ir.fadd, ir.fsub, ir.fmul, ir.fma)
EXTREMA = (*ir.MINIMA, *ir.MAXIMA)
COMPARES = tuple(ir.fcmp.values())
_ARITHMETIC = frozenset(
    (
        *SUMS_AND_PRODUCTS,
        *EXTREMA,
        *ir.TO_INTEGRAL,
        ir.fdiv,
        ir.sqrt,
        ir.ldexp,
        ir.exp2,
        ir.fpext,
        ir.fptrunc,
    )
)
_SIGN_MOVES = (ir.fneg, ir.fabs, ir.copysign)
_MOVES = (*_SIGN_MOVES, ir.select, LANE, GATHER, routines.fence)
_MUST_FLUSH = (Flush.PRESERVE_SIGN, Flush.POSITIVE_ZERO)
_FARTHEST = 64
"""How many values a search looks at before it says yes, which keeps compile time linear."""


@dataclass(frozen=True)
class _Risk(Condition):
    test: Test

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return self.test(graph, bound[self.subject])

    def __str__(self) -> str:
        return (self.test.__doc__ or "").partition("\n")[0].rstrip(".").lower()


def at(subject: Expr, test: Test) -> Condition:
    """The condition that a test of this module holds for a matched value."""
    return _Risk(subject, test)


def may_be(graph: Graph, node: Node, classes: int) -> bool:
    return bool(facts(graph, node).classes & classes)


def _format(node: Node) -> Format:
    """That of the operands."""
    format = node.args[node.op is ir.select].type.format
    assert format
    return format


def _reaches(
    node: Node,
    through: tuple[Op, ...] | Callable[[Node], bool],
    wanted: Callable[[Node, Node], bool],
) -> bool:
    """Whether `wanted(user, value)` holds anywhere on the way through some operations."""
    pending, seen = [node], {node}
    while pending:
        value = pending.pop()
        for user in value.users:
            if wanted(user, value) or len(seen) > _FARTHEST:
                return True
            if user not in seen and (through(user) if callable(through) else user.op in through):
                seen.add(user)
                pending.append(user)
    return False


def _origins(node: Node, through: tuple[Op, ...]) -> Iterator[Node]:
    """The floats that a value may be, past some operations. Too many end the search early."""
    pending, seen = [node], {node}
    while pending:
        node = pending.pop()
        if node.op not in through or len(seen) > _FARTHEST:
            yield node
            continue
        sources = node.args[:1] if node.op is ir.copysign else node.args
        pending += (arg for arg in sources if arg.type.format and arg not in seen)
        seen.update(sources)


def _unsigned(node: Node) -> Node:
    while node.op in _SIGN_MOVES:
        node = node.args[0]
    return node


# Denormal modes


def _has_ftz(graph: Graph) -> bool:
    """NVPTX puts `.ftz` on every instruction that takes it, by the output mode of f32 alone."""
    return graph.target.isa is Isa.PTX and graph.environment.f32.output is Flush.PRESERVE_SIGN


def _has_own_instruction(graph: Graph, op: Op, format: Format) -> bool:
    """On NVIDIA, for a 16-bit format. The other operations go through f32."""
    if op in EXTREMA:
        return graph.target.has(Feature.F16_MIN_MAX)
    if format == F16:
        is_basic = op in (*SUMS_AND_PRODUCTS, *COMPARES, ir.canonicalize, *routines.FREXP)
        return is_basic and graph.target.has(Feature.F16_MATH)
    if op is ir.fma:
        return graph.target.has(Feature.BF16_FMA)
    is_basic = op in (*SUMS_AND_PRODUCTS, ir.floor, ir.ceil, ir.fpext, ir.fptrunc)
    return is_basic and graph.target.has(Feature.BF16_MATH)


def _flushing(graph: Graph, node: Node, format: Format) -> tuple[bool, bool]:
    """Whether LLVM's code may flush operands of this format, and results."""
    if graph.target.isa is Isa.AMDGCN:
        mode = graph.environment.mode(F32 if format == BF16 else format)
        return mode.input is Flush.PRESERVE_SIGN, mode.output is Flush.PRESERVE_SIGN
    is_own = format.bits == 16 and _has_own_instruction(graph, node.op, format)
    flushes = _has_ftz(graph) and {F16: is_own, BF16: not is_own, F32: True, F64: False}[format]
    return flushes, flushes


def flushes_too_much(graph: Graph, node: Node) -> bool:
    """The flushing of f32 would reach values that the function keeps."""
    format = BF16 if node.type.format == BF16 else _format(node)
    mode = graph.environment.mode(format)
    inputs, outputs = _flushing(graph, node, format)
    if format == BF16 and node.op in COMPARES and _has_ftz(graph):
        return True  # ptxas refuses setp.ftz.bf16
    if inputs and mode.input in (Flush.IEEE, Flush.POSITIVE_ZERO):
        operands = (arg for arg in node.args if arg.type.format == format)
        if any(may_be(graph, arg, FloatClass.SUBNORMAL) for arg in operands):
            return True
    if node.type.format != format:
        return False
    # A bf16 result is the operand of an f32 instruction on its way out.
    if not outputs and not (inputs and format == BF16):
        return False
    # In f32 a bf16 result is flushed before the rounding that might have made it normal.
    rounds_later = format == BF16 and node.op in (ir.fmul, ir.fdiv, ir.fma, ir.ldexp, ir.fptrunc)
    return rounds_later or mode.output in (Flush.IEEE, Flush.POSITIVE_ZERO)


def _surely_flushes(graph: Graph, node: Node) -> bool:
    """Whether the instruction flushes its operands, unless LLVM folds it away."""
    op, format = node.op, _format(node)
    if graph.environment.mode(format).input is not Flush.PRESERVE_SIGN:
        return False
    if op is ir.canonicalize:
        return True
    if op is ir.fptrunc or op not in (*_ARITHMETIC, *COMPARES):
        return False
    if graph.target.isa is Isa.AMDGCN and op in EXTREMA:
        # Before gfx9 they ignore the mode, and without an instruction they are selects.
        is_selected = op in (ir.minimum, ir.maximum) and not graph.target.has(Feature.MAXIMUM)
        if not graph.target.has(Feature.PACKED_F16) or format == BF16 or is_selected:
            return False
    if op in (ir.minimum, ir.maximum) and not graph.target.has(Feature.MAXIMUM):
        return False
    if format == BF16 and op is ir.fpext:
        return False
    if format == F16 and not graph.target.has(Feature.F16_MATH):
        return False
    return _flushing(graph, node, format)[0]


def _is_foldable(node: Node) -> bool:
    """Whether it may turn out to be a constant."""
    return all(
        origin.op in (CONSTANT, UNDEFINED) for origin in _origins(node, (*_MOVES, *_ARITHMETIC))
    )


def _constant_size(node: Node) -> int | None:
    format = node.type.format
    return int(node.value) & format.magnitude_mask if format and node.op is CONSTANT else None


def _may_fold(graph: Graph, node: Node) -> bool:
    """Whether LLVM may find that the operation gives one of its operands, or a constant."""
    op, operands, format = node.op, [_unsigned(arg) for arg in node.args], _format(node)
    if op is ir.fptrunc or op is ir.fpext:
        return operands[0].op in (ir.fpext, ir.fptrunc) or _is_foldable(node)
    if op is ir.ldexp and operands[1].op is CONSTANT and not operands[1].value:
        return True
    sizes = list(map(_constant_size, operands))
    if any(size and size < format.min_normal for size in sizes):
        return True
    if any(x.type.format and x.op is not CONSTANT and _is_foldable(x) for x in operands):
        return True
    if op in EXTREMA:
        # max(x, x), max(min(x, y), x) and max(x, -inf)
        inner = [_unsigned(arg) for x in operands if x.op in EXTREMA for arg in x.args]
        variables = [x for x in (*operands, *inner) if x.op is not CONSTANT]
        repeats = len(set(variables)) < len(variables)
        return repeats or any(size and size >= format.max_finite for size in sizes)
    if op in (ir.fadd, ir.fsub):
        return 0 in sizes or (
            graph.has_flag(node, "nnan")
            and any(
                x.op in (ir.fsub, ir.fmul) and 0 in map(_constant_size, x.args) for x in operands
            )
        )
    if op is ir.fma:
        return 0 in sizes[:2] or (sizes[2] == 0 and format.one in sizes[:2])
    return (op is ir.fmul and format.one in sizes) or (op is ir.fdiv and sizes[1] == format.one)


def _is_flushed(graph: Graph, node: Node) -> bool:
    """Whether a value is no subnormal once it runs, although the IR leaves that open."""
    for origin in _origins(node, (*_SIGN_MOVES, ir.select)):
        format = origin.type.format
        if (
            origin.op is ir.canonicalize
            and graph.environment.mode(_format(origin)).input in _MUST_FLUSH
        ):
            continue
        if format and may_be(graph, origin, FloatClass.SUBNORMAL):
            is_computed = origin.op in (*SUMS_AND_PRODUCTS, ir.fdiv) and _surely_flushes(
                graph, origin
            )
            if (
                not is_computed
                or not _flushing(graph, origin, format)[1]
                or _may_fold(graph, origin)
            ):
                return False
    return True


def _shows_subnormals(graph: Graph, node: Node) -> bool:
    def shows(user: Node, _: Node) -> bool:
        if user.op in _MOVES:
            return False
        if user.op in (ir.canonicalize, routines.scalar_canonicalize):
            return graph.environment.mode(_format(user)).input not in _MUST_FLUSH
        if user.op in (ir.fptosi, ir.fptoui) or (user.op is ir.fptrunc and user.type.format == F16):
            return graph.environment.mode(_format(user)).input is Flush.POSITIVE_ZERO
        is_math = user.op in _ARITHMETIC or user.op in COMPARES
        return not is_math or not _surely_flushes(graph, user) or _may_fold(graph, user)

    return _reaches(node, _MOVES, shows)


def flushes_too_little(graph: Graph, node: Node) -> bool:
    """A subnormal operand would not be taken for zero."""
    if all(_is_flushed(graph, arg) for arg in node.args if arg.type.format):
        return False
    return not _surely_flushes(graph, node) or _may_fold(graph, node)


def leaves_subnormal(graph: Graph, node: Node) -> bool:
    """LLVM aborts on this canonicalize, or its code does not flush as the function does."""
    format = _format(node)
    mode = graph.environment.mode(format)
    is_software = format == BF16 or (format == F16 and not graph.target.has(Feature.F16_MATH))
    if is_software and graph.target.isa is Isa.PTX:
        return True
    flushes = any(_flushing(graph, node, format))
    if Flush.POSITIVE_ZERO in mode or (is_software and (flushes or Flush.PRESERVE_SIGN in mode)):
        return True
    if mode.input is not mode.output and Flush.PRESERVE_SIGN in mode:
        return True
    return flushes != (Flush.PRESERVE_SIGN in mode) or (flushes and _is_foldable(node))


def tests_class_by_comparing(graph: Graph, node: Node) -> bool:
    """LLVM would test the class with a compare that flushes otherwise than it thinks."""
    format = _format(node)
    if graph.target.isa is Isa.AMDGCN and format != BF16:
        return False
    flushes = _has_ftz(graph) and format != F64
    if format == BF16:
        flushes = Flush.PRESERVE_SIGN in graph.environment.f32
    reads_zero = graph.environment.mode(format).input in _MUST_FLUSH
    return (flushes or reads_zero) and not (flushes and reads_zero and format == F32)


# Signs and selects


def _shows_nan(node: Node) -> bool:
    """Whether the sign or the payload of a NaN may be seen."""

    def passes(user: Node) -> bool:
        # NVIDIA's f64 instructions and its widenings keep a payload; all others drop it.
        reads_f64 = user.op in _ARITHMETIC and _format(user) == F64
        return user.op in _MOVES or user.op is ir.fpext or reads_f64

    def shows(user: Node, value: Node) -> bool:
        if user.op is ir.copysign and user.args[1] is value:
            return True
        is_math = user.op.form is not Form.STRUCTURE and user.op.obeys_mode
        is_instruction = user.op.form is Form.ASM or user.op.name.startswith("nvvm.")
        return user.op not in _MOVES and not is_math and not is_instruction

    is_wide = node.type.format == F64
    return _reaches(node, (lambda user: user.op in _MOVES) if is_wide else passes, shows)


def _has_any_nan(node: Node) -> bool:
    """Whether it is arithmetic, whose NaN has any sign and payload, and no other user sees that."""
    return node.op in _ARITHMETIC and (len(node.users) == 1 or not _shows_nan_twice(node))


def _shows_nan_twice(node: Node) -> bool:
    return (
        sum(
            not user.op.obeys_mode or user.op is OPAQUE or user.op in (LANE, GATHER)
            for user in node.users
        )
        > 1
    )


def _has_known_sign(node: Node) -> bool:
    origins = _origins(node, (ir.fneg, ir.fpext, ir.fptrunc, ir.select))
    return any(o.op in (ir.fabs, ir.copysign, ir.bitcast) or _is_foldable(o) for o in origins)


def changes_more_than_sign(graph: Graph, node: Node) -> bool:
    """PTX's neg and abs would replace a NaN, or flush a subnormal."""
    x, format = node.args[0], _format(node)
    if node.op is ir.copysign and format.bits > 16:
        sign = node.args[1]
        if not _has_known_sign(sign) and _unsigned(sign) is not _unsigned(x):
            return False
    # Without an instruction of its own, a 16-bit fabs is done in f32.
    flushes = (
        format != F64
        and _has_ftz(graph)
        and (format != BF16 or not graph.target.has(Feature.BF16_FMA))
    )
    if flushes and not _is_flushed(graph, x) and _shows_subnormals(graph, node):
        return True
    if graph.has_flag(node, "nnan") or not may_be(graph, x, FloatClass.NAN) or not _shows_nan(node):
        return False
    is_free = node.op is ir.fneg or (node.op is ir.fabs and format != F64)
    return not (is_free and _has_any_nan(x))


def negates_by_adding(graph: Graph, node: Node) -> bool:
    """LLVM would negate two f32 with a packed add, which is arithmetic."""
    return node.site.is_vector and _shows_nan(node)


def becomes_wrong_extremum(graph: Graph, node: Node) -> bool:
    """LLVM would make a min or max of this select, with another zero, NaN or subnormal."""
    test, if_true, if_false = node.args
    predicate = test.op.name.removeprefix("fcmp ")
    if test.op not in COMPARES or predicate[1] not in "gl":
        return False
    left, right = test.args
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
        any(_flushing(graph, node, _format(node)))
        or graph.environment.mode(_format(node)).input is not Flush.IEEE
    ):
        takes_zero = on_tie.op is CONSTANT and not may_be(graph, on_tie, ~FloatClass.ZERO)
        if not (takes_zero and _surely_flushes(graph, test)) and not _is_flushed(graph, node):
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
    if compared.op is CONSTANT and arm.op is CONSTANT and compared.type.format and arm.type.format:
        values = (x.type.format.to_float(int(x.value)) for x in (compared, arm))
        return len(set(values)) == 1
    return arm is compared or (arm.op in (ir.fpext, ir.fptrunc) and arm.args[0] is compared)


# Folds of AMD's back end


def may_be_modifier(graph: Graph, node: Node) -> bool:
    """A user would take 0 - x for a negation, which differs for +0."""
    if graph.has_flag(node, "nsz") or not may_be(
        graph,
        next((x for x in node.args if x.op is not CONSTANT), node),
        FloatClass.ZERO | FloatClass.SUBNORMAL,
    ):
        return False
    return node.type.format == BF16 or _reaches(
        node,
        (LANE, GATHER),
        lambda user, _: user.op not in (LANE, GATHER) and not _is_plain_use(user),
    )


def _is_plain_use(user: Node) -> bool:
    return user.op is OPAQUE and user.site.statement.opcode in ("ret", "store")


def looks_like_clamp(graph: Graph, node: Node) -> bool:
    """Under a clamp, LLVM takes the max of one register and its negation for the clamp alone."""
    one, other = node.args
    if one is other or _unsigned(one) is not _unsigned(other):
        return False
    return _reaches(
        node,
        (ir.fneg, ir.canonicalize),
        lambda user, _: user.op in (*EXTREMA, ir.select, amdgcn.fmed3),
    )


def may_be_negated(graph: Graph, node: Node) -> bool:
    """LLVM would push a negation into the operands of a median, which a NaN makes lopsided."""
    if not any(may_be(graph, arg, FloatClass.NAN) for arg in node.args):
        return False
    passes = (*_MOVES, *_ARITHMETIC, ir.canonicalize, amdgcn.fmed3, ir.bitcast)
    return _reaches(
        node,
        passes,
        lambda user, _: (
            user.op in (ir.fneg, ir.copysign, ir.xor, ir.or_)
            or (
                user.op in (ir.fsub, ir.fmul, ir.fdiv, ir.fma)
                and any(a.op is CONSTANT for a in user.args)
            )
        ),
    )


def may_show_infinity(graph: Graph, node: Node) -> bool:
    """The fraction of an infinity may be used."""
    difference = next(arg for arg in node.args if arg.op is ir.fsub)
    x = difference.args[0]
    if graph.has_flag(difference, "nnan") or not may_be(graph, x, FloatClass.INFINITY):
        return False

    def screens(user: Node, value: Node) -> bool:
        test = user.args[0] if user.op is ir.select else user
        if test.op is ir.fcmp["oeq"] and test.args[0].op is ir.fabs:
            is_infinity = (
                test.args[1].op is CONSTANT and test.args[1].value == _format(test).infinity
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
    return _reaches(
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
        size = _constant_size(x.args[1])
        is_power = _is_foldable(x.args[1]) if size is None else not size & F32.fraction_mask
        return is_loose or is_power
    if x.op is OPAQUE:
        return x.site.statement.opcode == "freeze" or "reduce.fmul" in x.site.statement.text
    may_vanish = x.op is ir.canonicalize or (x.op in _ARITHMETIC and _may_fold(graph, x))
    if x.op is ir.select:
        may_vanish = x.args[1] is x.args[2] or _is_foldable(
            x.args[0].args[-1] if x.args[0].args else x
        )
    products = (ir.fmul, ir.fdiv)
    return x.op is ir.powi or (
        may_vanish and (x.op is ir.fma or any(_unsigned(arg).op in products for arg in x.args))
    )


def may_join_signalling(graph: Graph, node: Node) -> bool:
    """An operand may be a signaling NaN, and LLVM may join this with another min or max."""
    if graph.has_flag(node, "nnan"):
        return False
    is_joined = any(other.op in EXTREMA for other in (*node.args, *node.users))
    raw = (
        arg
        for arg in node.args
        if _unsigned(arg).op not in _ARITHMETIC or _unsigned(arg).op is ir.fpext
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
    for compared in test.args:
        is_arm = compared in arms or (_is_foldable(compared) and any(map(_is_foldable, arms)))
        may_be_constant = any(map(_is_foldable, _origins(compared, (*_MOVES, *EXTREMA))))
        if is_arm and may_be_constant and may_be(graph, compared, FloatClass.NORMAL):
            return True
    return False


def may_skip_scaling(graph: Graph, node: Node) -> bool:
    """This exp2 of a widened f16 may give a subnormal that is used."""
    x = node.args[0]
    if x.op is not ir.fpext or _format(x) != F16 or graph.has_flag(node, "afn"):
        return False
    is_narrowed = all(user.op is ir.fptrunc and user.type.format == F16 for user in node.users)
    return facts(graph, x).low < F32.min_exponent and not is_narrowed


def is_native_ldexp(graph: Graph, node: Node) -> bool:
    """AMD has an instruction for an f16 and a 16-bit exponent."""
    has_it = graph.target.has(Feature.AMDGCN, Feature.F16_MATH)
    return has_it and _format(node) == F16 and node.args[1].type.bits == 16
