"""Which operations a target does on two lanes in one instruction."""

from functools import cache

from samebits.ir.types import BFLOAT, FLOAT, HALF, I16, Type
from samebits.ops import amdgcn, ir, nvvm
from samebits.ops.op import Op
from samebits.targets import Feature, Target

_ARITHMETIC = (ir.fadd, ir.fsub, ir.fmul, ir.fma)
_SIGN = (ir.fneg, ir.fabs, ir.copysign)
_MIN_MAX_NUMBER = (ir.minnum, ir.maxnum, ir.minimumnum, ir.maximumnum)
_INTEGER = (ir.add, ir.smin, ir.smax, ir.umin, ir.umax)
_AMD_INTEGER = (ir.sub, ir.mul, ir.shl, ir.lshr, ir.ashr)
_SATURATING = (ir.sadd_sat, ir.uadd_sat, ir.ssub_sat, ir.usub_sat)
_FMA_RELU = (nvvm.fma_relu(flushes=False), nvvm.fma_relu(flushes=True))

_PACKED: tuple[tuple[tuple[Feature, ...], tuple[Op, ...], tuple[Type, ...]], ...] = (
    ((), (ir.and_, ir.or_, ir.xor), (I16,)),
    ((), _SIGN, (HALF, BFLOAT)),
    ((Feature.PACKED_F16,), _ARITHMETIC, (HALF,)),
    ((Feature.PACKED_F32,), _ARITHMETIC, (FLOAT,)),
    ((Feature.AMDGCN, Feature.PACKED_F32), (ir.fneg,), (FLOAT,)),
    ((Feature.PACKED_I16,), _INTEGER, (I16,)),
    ((Feature.BF16_FMA,), _ARITHMETIC, (BFLOAT,)),
    ((Feature.CVT_PACKED,), (ir.fptrunc,), (HALF, BFLOAT)),
    ((Feature.F16_MIN_MAX,), ir.MINIMA + ir.MAXIMA, (HALF, BFLOAT)),
    ((Feature.PTX, Feature.PACKED_F16), nvvm.ON_EITHER_WIDTH, (HALF, BFLOAT)),
    ((Feature.FMA_RELU,), _FMA_RELU, (HALF, BFLOAT)),
    ((Feature.AMDGCN, Feature.PACKED_F16), (*_MIN_MAX_NUMBER, ir.canonicalize), (HALF,)),
    ((Feature.AMDGCN, Feature.MAXIMUM), (ir.minimum, ir.maximum), (HALF,)),
    ((Feature.AMDGCN, Feature.PACKED_I16), _AMD_INTEGER + _SATURATING, (I16,)),
    ((Feature.AMDGCN, Feature.PACKED_I16), (amdgcn.audible,), (BFLOAT,)),
)


@cache
def packed_operations(target: Target) -> frozenset[tuple[Op, Type]]:
    """Each with the type of one lane of its result."""
    return frozenset(
        (op, type)
        for features, ops, types in _PACKED
        if target.has(*features)
        for op in ops
        for type in types
    )
