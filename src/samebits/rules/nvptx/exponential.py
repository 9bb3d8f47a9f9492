"""exp2 of a bf16, with the subnormal results that the instructions would flush."""

from samebits.formats import BF16, F16, Environment
from samebits.ir.types import BFLOAT, FLOAT, I32
from samebits.ops import ir, nvvm
from samebits.ops.ir import up
from samebits.ops.op import Expr, bits
from samebits.ops.registry import asm, composite
from samebits.rewrite.conditions import Between
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.nvptx.wide import MODES, down, times
from samebits.targets import Feature

_LIMIT = BF16.encode(-125.5)
"""At -126, a result that is a shade low would be flushed too."""
_set_if_less = asm("set.lt.f16x2", "set.lt.f16x2.f16x2 $0, $1, $2;", "=r,r,r", obeys_mode=False)


@composite(obeys_mode=False)
def _is_low(x: Expr) -> Expr:
    """2^-7, which is an f16's 1, where x is from -2^121 to -126; else 0."""
    word = ir.bits_of(x)
    is_low = ir.and_(ir.icmp["ugt"](word, _LIMIT), ir.icmp["ule"](word, F16.encode(-float("inf"))))
    return ir.bitcast(ir.select(is_low, bits(word.type, F16.encode(1.0)), 0), to=BFLOAT)


@rule(Phase.PACK, formats=(BF16,), lanes=(2,), on=Feature.BF16_MATH)
def packed_low_test(x: Expr) -> Rewrite:
    """Two tests for a low bf16 as one compare of the same bits as f16."""
    flags = _set_if_less(ir.reinterpret(x, I32), _LIMIT * 0x10001)
    return Rewrite(_is_low(x), ir.reinterpret(flags, x.type))


def _unless_normal(x: Expr, emit: Expr) -> Rewrite:
    """The bare instruction is cheaper where it cannot flush."""
    return Rewrite(ir.exp2(x), emit, unless=(Between(x, BF16.min_exponent, float("inf")),))


@rule(Phase.SELECT, formats=(BF16,), on=Feature.BF16_MATH)
def exp2_bf16_by_shifting(x: Expr) -> Rewrite:
    """exp2(x + 120) * 2^-120 for a subnormal result, and the bare instruction elsewhere."""
    low = _is_low(x)
    power = nvvm.ex2_approx_ftz(ir.fma(low, 120.0 * 2**7, x))
    scale = ir.bitcast(ir.xor(ir.bits_of(low), BF16.encode(1.0)), to=BFLOAT)
    return _unless_normal(x, ir.fmul(power, scale))


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def exp2_bf16_by_squaring(x: Expr, *, mode: Environment) -> Rewrite:
    """exp2 of a bf16 as the square of exp2(x / 2) in f32, which reaches the subnormals."""
    root = nvvm.ex2_approx_ftz(up(ir.fmul(x, 0.5)))
    return _unless_normal(x, down(times(root, root, mode), x.type, mode))


@rule(Phase.SELECT, formats=(BF16,), on=Feature.PTX, without=(Feature.BF16_FMA,))
def exp2_bf16_in_f32(x: Expr) -> Rewrite:
    """exp2 of a bf16 by the f32 instruction, on a processor with no bf16 at all."""
    return Rewrite(ir.exp2(x), ir.fptrunc(nvvm.ex2_approx(ir.fpext(x, to=FLOAT)), to=x.type))
