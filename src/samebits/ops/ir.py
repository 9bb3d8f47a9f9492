"""LLVM's own lane-wise operations."""

from samebits.formats import Rounding
from samebits.ir.types import BFLOAT, FLOAT, I1, I16, I32, Type, integer, vector
from samebits.ops.op import GATHER, Expr, Form, Op, bits
from samebits.ops.registry import composite, instruction, intrinsic


def _binary(opcode: str) -> Op:
    return instruction(opcode, Form.BINARY)


def _cast(opcode: str) -> Op:
    return instruction(opcode, Form.CAST)


def _compares(opcode: str, predicates: str) -> dict[str, Op]:
    ops = {p: instruction(f"{opcode} {p}", Form.BINARY, result=I1) for p in predicates.split()}
    for predicate, op in ops.items():
        op.mirror = ops.get(predicate.translate(str.maketrans("gl", "lg")), op)
    return ops


def _math(name: str, *, transcendental: bool = False) -> Op:
    return intrinsic(name + ".{0}", transcendental=transcendental)


add, mul, and_, or_, xor = (_binary(n).commutative() for n in ("add", "mul", "and", "or", "xor"))
sub, shl, lshr, ashr = map(_binary, ("sub", "shl", "lshr", "ashr"))
smin, smax, umin, umax = (_math(n).commutative() for n in ("smin", "smax", "umin", "umax"))
sadd_sat, uadd_sat = (_math(n).commutative() for n in ("sadd.sat", "uadd.sat"))
ssub_sat, usub_sat = map(_math, ("ssub.sat", "usub.sat"))
trunc, zext, sext = map(_cast, ("trunc", "zext", "sext"))
bitcast = instruction("bitcast", Form.CAST, obeys_mode=False)
icmp = _compares("icmp", "eq ne ugt uge ult ule sgt sge slt sle")
select = instruction("select", Form.SELECT, like=1, obeys_mode=False)

fadd, fmul = _binary("fadd").commutative(), _binary("fmul").commutative()
fsub, frem = _binary("fsub"), _binary("frem")
fdiv = instruction("fdiv", Form.BINARY, transcendental=True)
fneg = instruction("fneg", Form.UNARY, obeys_mode=False)
fcmp = _compares("fcmp", "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno")
fpext, fptrunc = _cast("fpext"), _cast("fptrunc")
fptosi, fptoui, sitofp, uitofp = map(_cast, ("fptosi", "fptoui", "sitofp", "uitofp"))

fma, fmuladd = _math("fma").commutative(), _math("fmuladd").commutative()
fabs, copysign = (intrinsic(name + ".{0}", obeys_mode=False) for name in ("fabs", "copysign"))
canonicalize = _math("canonicalize")
floor, ceil, ftrunc, round_ = map(_math, ("floor", "ceil", "trunc", "round"))
roundeven, rint, nearbyint = map(_math, ("roundeven", "rint", "nearbyint"))
minnum, maxnum = _math("minnum").commutative(), _math("maxnum").commutative()
minimum, maximum = _math("minimum").commutative(), _math("maximum").commutative()
minimumnum, maximumnum = _math("minimumnum").commutative(), _math("maximumnum").commutative()
sqrt, exp, exp2, exp10, log, log2, log10, sin, cos, tanh, pow_ = (
    _math(name, transcendental=True)
    for name in (
        "sqrt",
        "exp",
        "exp2",
        "exp10",
        "log",
        "log2",
        "log10",
        "sin",
        "cos",
        "tanh",
        "pow",
    )
)
ldexp = intrinsic("ldexp.{0}.{1}")
powi = intrinsic("powi.{0}.{1}", scalar_operands=(1,))
is_fpclass = intrinsic("is.fpclass.{0}", result=I1, scalar_operands=(1,), obeys_mode=False)
lround, llround, lrint, llrint, fptosi_sat, fptoui_sat = (
    intrinsic(name + ".{r}.{0}")
    for name in ("lround", "llround", "lrint", "llrint", "fptosi.sat", "fptoui.sat")
)
fptrunc_round = {
    rounding: intrinsic("fptrunc.round.{r}.{0}", suffix=f', metadata !"round.{word}"')
    for rounding, word in (
        (Rounding.NEAREST_EVEN, "tonearest"),
        (Rounding.TOWARD_ZERO, "towardzero"),
        (Rounding.DOWN, "downward"),
        (Rounding.UP, "upward"),
    )
}

TO_INTEGRAL = (floor, ceil, ftrunc, round_, roundeven, rint, nearbyint)
TO_WHOLE = {
    Rounding.NEAREST_EVEN: roundeven,
    Rounding.DOWN: floor,
    Rounding.UP: ceil,
    Rounding.TOWARD_ZERO: ftrunc,
}
MINIMA = (minnum, minimum, minimumnum)
MAXIMA = (maxnum, maximum, maximumnum)
ORDERING_ZEROS = {minnum: minimumnum, maxnum: maximumnum}
"""For each operation that leaves zeros and signaling NaNs open, the one that settles them."""


def zero(type: Type) -> Expr:
    return bits(type, 0)


def bits_of(x: Expr) -> Expr:
    """Each lane as an integer of its own width."""
    return bitcast(x, to=integer(x.type.scalar.bits))


def reinterpret(x: Expr, type: Type) -> Expr:
    """A bit cast that may change the number of lanes."""
    return Expr(bitcast, type, (x,))


_extract = Op("extractvalue", Form.BINARY, "extractvalue")


def field(both: Expr, index: int) -> Expr:
    """One result of an intrinsic that has several."""
    return Expr(_extract, both.type.fields[index], (both, bits(I32, index)))


def pair(low: Expr, high: Expr) -> Expr:
    return Expr(GATHER, vector(2, low.type), (low, high))


@composite(result=FLOAT, obeys_mode=False)
def widen(x: Expr) -> Expr:
    """A bf16 as the high half of an f32. Unlike `fpext`, it keeps every bit."""
    return bitcast(shl(zext(bits_of(x), to=I32), 16), to=FLOAT)


def up(x: Expr) -> Expr:
    """An f16 or a bf16 as an f32, in the cheapest way."""
    return widen(x) if x.type.scalar is BFLOAT else fpext(x, to=FLOAT)


@composite(result=BFLOAT, obeys_mode=False)
def high_half(word: Expr) -> Expr:
    """The high 16 bits of an i32, as a bf16."""
    return bitcast(trunc(lshr(word, 16), to=I16), to=BFLOAT)


@composite(obeys_mode=False)
def flush(x: Expr) -> Expr:
    """A subnormal becomes the zero of its sign."""
    format, word = x.format, bits_of(x)
    is_tiny = icmp["eq"](and_(word, format.infinity), 0)
    return bitcast(select(is_tiny, and_(word, format.sign_mask), word), to=x.type.scalar)


def by_lanes(op: Op) -> Op:
    """The same operation, which is never spelled on a vector."""
    return op.replace(name=f"scalar {op.name}", takes_vectors=False, mirror=None)
