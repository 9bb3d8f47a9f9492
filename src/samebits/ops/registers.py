"""Expressions for the bits of a 16-bit or 32-bit register, which has no type of its own.

Each keeps every bit, and cancels the casts and packings that it meets, so that a float which only
passes through integers stays a float.
"""

from samebits.ir.types import BFLOAT, FLOAT, I16, Type, vector
from samebits.ops import ir
from samebits.ops.op import CONSTANT, GATHER, LANE, Expr, bits


def recast(x: Expr, type: Type) -> Expr:
    """The same bits as another type of their width."""
    if x.type is type:
        return x
    if x.op is ir.bitcast:
        return recast(x.args[0], type)
    if type.is_vector and x.op in (GATHER, CONSTANT):
        return ir.pair(*(recast(half_of(x, index), type.scalar) for index in range(2)))
    if x.op is CONSTANT and not x.type.is_vector:
        return bits(type, int(x.value))
    if x.op is LANE and x.args[0].op is ir.bitcast:
        return recast(x.args[0], x.args[0].type.with_scalar(type))[int(x.value)]
    if x.op is GATHER and type is FLOAT and x.args[0].op is CONSTANT and not x.args[0].value:
        return ir.widen(recast(x.args[1], BFLOAT))
    return ir.reinterpret(x, type)


def half_of(word: Expr, index: int) -> Expr:
    """The low or the high 16 bits."""
    while word.op is ir.bitcast:
        word = word.args[0]
    if word.op is GATHER:
        return word.args[index]
    if word.op is CONSTANT:
        is_splat = word.type.is_vector
        return bits(I16, int(word.value) >> (0 if is_splat else 16 * index))
    return (word if word.type.is_vector else ir.reinterpret(word, vector(2, I16)))[index]


def joined(low: Expr, high: Expr) -> Expr:
    """Two halves as a pair, of floats if either is one."""
    type = low.type if low.type.format else high.type
    return ir.pair(recast(low, type), recast(high, type))
