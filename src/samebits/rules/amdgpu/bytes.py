"""Bytes to f16, read where they lie in their words."""

from samebits.ir.types import HALF, I8, I32, vector
from samebits.ops import amdgcn, amdgcn_asm, ir
from samebits.ops.op import LEAF, Expr, bits
from samebits.rewrite.amd_profit import Uniform, WantedPacked
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import as_bits
from samebits.targets import Feature

_PLACES = {
    "signed": (True, False),
    "place": tuple((count, first) for count in (4, 8, 16) for first in range(0, count, 2)),
}
_TWO_HALVES = vector(2, HALF)


def _converted(place: tuple[int, int], signed: bool) -> tuple[Expr, Expr]:
    """Two neighbouring bytes of a vector as f16, and the word that holds them."""
    count, first = place
    q = Expr(LEAF, vector(count, I8), value="q")
    word = as_bits(q, vector(count // 4, I32))[first // 4] if count > 4 else as_bits(q)
    convert = ir.sitofp if signed else ir.uitofp
    return convert(ir.pair(q[first], q[first + 1]), to=HALF), word


@rule(Phase.PACK, lanes=(2,), over=_PLACES, on=Feature.SDWA)
def bytes_in_place(*, signed: bool, place: tuple[int, int]) -> Rewrite:
    """Two conversions that pick their byte and write their half."""
    halves, word = _converted(place, signed)
    op = amdgcn_asm.in_place_of_bytes(place[1] % 4, _TWO_HALVES, signed=signed)
    return Rewrite(halves, op(word), when=(WantedPacked(halves),), unless=(Uniform(halves),))


@rule(Phase.PACK, lanes=(2,), over=_PLACES, on=(Feature.PERM, Feature.PACKED_F16))
def bytes_by_bias(*, signed: bool, place: tuple[int, int]) -> Rewrite:
    """A byte under the exponent of 1024 is that much more than 1024."""
    halves, word = _converted(place, signed)
    first = place[1] % 4
    unsigned = ir.xor(word, 0x80808080) if signed else word
    biased = amdgcn.perm(bits(I32, 0x64), unsigned, 0x04000400 | (first + 1) << 16 | first)
    emit = ir.fadd(ir.reinterpret(biased, _TWO_HALVES), -1024.0 - 128 * signed)
    return Rewrite(halves, emit, when=(WantedPacked(halves),), unless=(Uniform(halves),))
