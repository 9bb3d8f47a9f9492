"""What the code of LLVM 22 does with subnormals, beside what the function asks for."""

from samebits.formats import BF16, F16, F32, F64, FloatClass, Flush, Format
from samebits.ops import ir, routines
from samebits.ops.op import GATHER, Op
from samebits.rewrite.analysis import facts
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.risks.idle import may_be_constant, may_be_number
from samebits.rewrite.risks.kinds import (
    ARITHMETIC,
    COMPARES,
    EXTREMA,
    LOGARITHMS,
    MOVES,
    MUST_FLUSH,
    SIGN_MOVES,
    SUMS_AND_PRODUCTS,
    may_be,
    operand_format,
)
from samebits.rewrite.risks.walks import may_fold, origins_of, reaches
from samebits.targets import Feature, Isa


def has_ftz(graph: Graph) -> bool:
    """NVPTX puts `.ftz` on every instruction that takes it, by the output mode of f32 alone."""
    return graph.target.isa is Isa.PTX and graph.environment.f32.output is Flush.PRESERVE_SIGN


def is_bare_approximation(graph: Graph, node: Node) -> bool:
    """`afn` lets it be the instruction that flushes, and with `.ftz` LLVM adds no scaling."""
    return node.op in (ir.fdiv, ir.sqrt) and "afn" in node.flags and has_ftz(graph)


def _has_own_instruction(graph: Graph, op: Op, format: Format) -> bool:
    """On NVIDIA, for a 16-bit format. The other operations go through f32."""
    if op in EXTREMA:
        by_compare = format == F16 and op in (ir.minimum, ir.maximum)
        return graph.target.has(Feature.F16_MATH if by_compare else Feature.F16_MIN_MAX)
    if format == F16:
        is_basic = op in (*SUMS_AND_PRODUCTS, *COMPARES, ir.canonicalize, *routines.FREXP)
        return is_basic and graph.target.has(Feature.F16_MATH)
    if op is ir.fma:
        return graph.target.has(Feature.BF16_FMA)
    is_basic = op in (*SUMS_AND_PRODUCTS, ir.floor, ir.ceil, ir.fpext, ir.fptrunc)
    return is_basic and graph.target.has(Feature.BF16_MATH)


def flushing_of(graph: Graph, node: Node, format: Format) -> tuple[bool, bool]:
    """Whether LLVM's code may flush operands of this format, and results."""
    if graph.target.isa is Isa.AMDGCN:
        mode = graph.environment.mode(F32 if format == BF16 else format)
        return mode.input is Flush.PRESERVE_SIGN, mode.output is Flush.PRESERVE_SIGN
    is_own = format.bits == 16 and _has_own_instruction(graph, node.op, format)
    flushes = has_ftz(graph) and {F16: is_own, BF16: not is_own, F32: True, F64: False}[format]
    return flushes, flushes


def flushes_too_much(graph: Graph, node: Node) -> bool:
    """The flushing of f32 would reach values that the function keeps."""
    format = BF16 if node.type.format == BF16 else operand_format(node)
    mode = graph.environment.mode(format)
    inputs, outputs = flushing_of(graph, node, format)
    if format == BF16 and node.op in COMPARES and has_ftz(graph):
        return True  # ptxas refuses setp.ftz.bf16
    if format == BF16 and is_bare_approximation(graph, node):
        return False
    # frexp takes several steps, which must all read a subnormal alike.
    is_open = mode.input is Flush.DYNAMIC and node.op not in routines.FREXP
    if inputs and mode.input is not Flush.PRESERVE_SIGN and not is_open:
        operands = (arg for arg in node.args if arg.type.format == format)
        if any(may_be(graph, arg, FloatClass.SUBNORMAL) for arg in operands):
            return True
    if node.type.format != format or facts(graph, node).least > format.to_float(format.min_normal):
        return False
    # A bf16 result is the operand of an f32 instruction on its way out.
    if not outputs and not (inputs and format == BF16):
        return False
    # In f32 a bf16 result is flushed before the rounding that might have made it normal.
    rounds_later = format == BF16 and node.op in (ir.fmul, ir.fdiv, ir.fma, ir.ldexp, ir.fptrunc)
    return rounds_later or mode.output in (Flush.IEEE, Flush.POSITIVE_ZERO)


def _may_leave_its_mode(graph: Graph) -> bool:
    """LLVM overlooks that v_maximum_f32 flushes, and moves it to where a division has that off."""
    divides = not graph.contents.isdisjoint((ir.fdiv, ir.frem, ir.powi))
    return divides and graph.target.has(Feature.MAXIMUM)


def surely_flushes(graph: Graph, node: Node) -> bool:
    """Whether the instruction flushes its operands, unless LLVM folds it away."""
    op, format = node.op, operand_format(node)
    if graph.environment.mode(format).input is not Flush.PRESERVE_SIGN:
        return False
    if op is ir.canonicalize:
        return True
    if op is ir.fptrunc or op not in (*ARITHMETIC, *COMPARES, *LOGARITHMS):
        return False
    if graph.target.isa is Isa.AMDGCN:
        # Before gfx9, min and max ignore the mode.
        if op in EXTREMA and (format == BF16 or not graph.target.has(Feature.PACKED_F16)):
            return False
        if op in (ir.minimum, ir.maximum) and format == F32 and _may_leave_its_mode(graph):
            return False
    elif op in (ir.minimum, ir.maximum) and not graph.target.has(Feature.MAXIMUM):
        return False
    if format == BF16 and op is ir.fpext:
        return False
    if format == F16 and not graph.target.has(Feature.F16_MATH):
        return False
    return flushing_of(graph, node, format)[0]


def is_flushed(graph: Graph, node: Node) -> bool:
    """Whether a value is no subnormal once it runs, although the IR leaves that open."""

    def is_so(origin: Node) -> bool:
        format = origin.type.format
        if not format or not may_be(graph, origin, FloatClass.SUBNORMAL):
            return True
        if origin.op is ir.canonicalize:
            return graph.environment.mode(format).input in MUST_FLUSH
        is_computed = origin.op in (*SUMS_AND_PRODUCTS, ir.fdiv) or (
            origin.op in (*EXTREMA, ir.sqrt) and graph.target.isa is Isa.PTX
        )
        if format == BF16 or not is_computed or not surely_flushes(graph, origin):
            return False
        return flushing_of(graph, origin, format)[1] and not may_fold(graph, origin)

    return all(map(is_so, origins_of(node, (*SIGN_MOVES, ir.select))))


def shows_subnormals(graph: Graph, node: Node) -> bool:
    def shows(user: Node, _: Node) -> bool:
        if user.op in MOVES:
            return False
        if user.op in (ir.canonicalize, routines.scalar_canonicalize):
            return graph.environment.mode(operand_format(user)).input not in MUST_FLUSH
        if user.op in (ir.fptosi, ir.fptoui) or (user.op is ir.fptrunc and user.type.format == F16):
            return graph.environment.mode(operand_format(user)).input is Flush.POSITIVE_ZERO
        is_math = user.op in ARITHMETIC or user.op in COMPARES
        return not is_math or not surely_flushes(graph, user) or may_fold(graph, user)

    return reaches(graph, node, shows, MOVES)


def flushes_too_little(graph: Graph, node: Node) -> bool:
    """A subnormal operand would not be taken for zero."""
    if all(is_flushed(graph, arg) for arg in node.args if arg.type.format):
        return False
    return not surely_flushes(graph, node) or may_fold(graph, node)


def leaves_subnormal(graph: Graph, node: Node) -> bool:
    """LLVM aborts on this canonicalize, or its code does not flush as the function does."""
    format = operand_format(node)
    mode = graph.environment.mode(format)
    is_software = format == BF16 or (format == F16 and not graph.target.has(Feature.F16_MATH))
    if is_software and graph.target.isa is Isa.PTX:
        return True
    flushes = any(flushing_of(graph, node, format))
    if Flush.POSITIVE_ZERO in mode or (is_software and (flushes or Flush.PRESERVE_SIGN in mode)):
        return True
    if mode.input is not mode.output and Flush.PRESERVE_SIGN in mode:
        return True
    return flushes != (Flush.PRESERVE_SIGN in mode) or (flushes and may_be_constant(graph, node))


def loses_a_step(graph: Graph, node: Node) -> bool:
    """LLVM may find that this fma only adds, or only multiplies."""
    *factors, addend = node.args
    only_adds = any(may_be_number(graph, x, one) for x in factors for one in (1, -1))
    is_known = all(may_be_constant(graph, x) for x in factors)
    return only_adds or is_known or may_be_number(graph, addend, 0)


def may_be_subnormal(graph: Graph, node: Node) -> bool:
    return may_be(graph, node, FloatClass.SUBNORMAL)


def is_packed_subnormal(graph: Graph, node: Node) -> bool:
    """The value may be subnormal, and a lane of a vector."""
    is_lane = reaches(graph, node, lambda user, _: user.op is GATHER, MOVES)
    return is_lane and may_be_subnormal(graph, node)


def tests_class_by_comparing(graph: Graph, node: Node) -> bool:
    """LLVM would test the class with a compare that flushes otherwise than it thinks."""
    format = operand_format(node)
    if graph.target.isa is Isa.AMDGCN and format != BF16:
        return graph.environment.mode(format).input is Flush.POSITIVE_ZERO
    flushes = has_ftz(graph) and format != F64
    if format == BF16:
        flushes = Flush.PRESERVE_SIGN in graph.environment.f32
    reads_zero = graph.environment.mode(format).input in MUST_FLUSH
    return (flushes or reads_zero) and not (flushes and reads_zero and format == F32)


def awaits_denormal_repair(graph: Graph, node: Node) -> bool:
    """Its subnormals are to be repaired first."""
    must_flush = graph.environment.mode(operand_format(node)).input in MUST_FLUSH
    return flushes_too_much(graph, node) or (must_flush and flushes_too_little(graph, node))
