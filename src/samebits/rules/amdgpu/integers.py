"""Conversions between floats and short integers."""

from samebits.formats import BF16, F16, F32
from samebits.ir.types import FLOAT, HALF, I8, I16, I32, Type, vector
from samebits.ops import amdgcn, amdgcn_asm, ir
from samebits.ops.op import LEAF, Expr, Op, bits
from samebits.ops.routines import freeze
from samebits.rewrite.amd_profit import Has, Uniform
from samebits.rewrite.amd_registers import AmongManyLanes, MustWait, Packed, WantedPacked
from samebits.rewrite.conditions import Between, Integral
from samebits.rewrite.profit import MadeBy
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import down, varies
from samebits.rules.generic.integers import clamped_first
from samebits.targets import Feature

_PLACES = {
    "signed": (True, False),
    "place": tuple((count, first) for count in (4, 8, 16) for first in range(0, count, 2)),
}
_NEAREST = (ir.roundeven, ir.rint)
_QUANTISING = (*_NEAREST, ir.floor)
_BYTE_KINDS = {"kind": ("signed", "unsigned", "repaired")}
_TWO_HALVES = vector(2, HALF)


def _converted(place: tuple[int, int], signed: bool) -> tuple[Expr, Expr]:
    """Two neighbouring bytes of a vector as f16, and the word that holds them."""
    count, first = place
    q = Expr(LEAF, vector(count, I8), value="q")
    word = (
        ir.reinterpret(q, vector(count // 4, I32))[first // 4]
        if count > 4
        else ir.reinterpret(q, I32)
    )
    convert = ir.sitofp if signed else ir.uitofp
    return convert(ir.pair(q[first], q[first + 1]), to=HALF), word


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16),
    leaves={"n": I32},
    over={"convert": (ir.sitofp, ir.uitofp)},
    on=(Feature.AMDGCN, Feature.F16_MATH),
)
def convert_bit_field(like: Expr, n: Expr, *, convert: Op) -> Rewrite:
    """A word that holds a short integer needs no step through f32 for f16, and one for bf16."""
    match = convert(n, to=like.type)
    if like.format == F16:
        emit = ir.sitofp(ir.trunc(n, to=I16), to=HALF)
    else:
        emit = down(convert(n, to=FLOAT))
    # Through f32, an f16 has a conversion that also packs.
    pays = (Has(n, Feature.CVT_PACKED, False),) * (like.format == F16)
    needs = (Between(match, -(2**14), 2**14),)
    return Rewrite(match, emit, needs=needs, when=(*pays, varies(match)))


@rule(Phase.PACK, formats=(F16,), lanes=(2,), over=_PLACES, on=Feature.SDWA)
def bytes_in_place(*, signed: bool, place: tuple[int, int]) -> Rewrite:
    """Two conversions that pick their byte and write their half."""
    halves, word = _converted(place, signed)
    op = amdgcn_asm.in_place_of_bytes(place[1] % 4, _TWO_HALVES, signed=signed)
    return Rewrite(halves, op(word), when=(WantedPacked(halves),), unless=(Uniform(halves),))


@rule(Phase.PACK, formats=(F16,), lanes=(2,), over=_PLACES, on=(Feature.PERM, Feature.PACKED_F16))
def bytes_by_bias(*, signed: bool, place: tuple[int, int]) -> Rewrite:
    """A byte under the exponent of 1024 is that much more than 1024."""
    halves, word = _converted(place, signed)
    first = place[1] % 4
    unsigned = ir.xor(word, 0x80808080) if signed else word
    biased = amdgcn.perm(bits(I32, 0x64), unsigned, 0x04000400 | (first + 1) << 16 | first)
    emit = ir.fadd(ir.reinterpret(biased, _TWO_HALVES), -1024.0 - 128 * signed)
    return Rewrite(halves, emit, when=(WantedPacked(halves),), unless=(Uniform(halves),))


@rule(
    Phase.SELECT,
    over={"convert": (ir.fptosi, ir.fptoui), "to": (I8, I16)},
    on=Feature.AMDGCN,
)
def convert_median_without_trunc(
    x: Expr, low: Expr, high: Expr, *, convert: Op, to: Type
) -> Rewrite:
    """The conversion of a clamped trunc(x) is that of the clamped x."""
    whole = ir.ftrunc(x)
    clamped = amdgcn.fmed3(whole, low, high)
    return Rewrite(
        match=convert(clamped, to=to),
        emit=convert(amdgcn.fmed3(ir.canonicalize(x), low, high), to=to),
        single_use=(whole, clamped),
    )


@rule(
    Phase.SIMPLIFY,
    over={"convert": (ir.fptosi, ir.fptoui)},
    on=(Feature.AMDGCN, Feature.PACKED_F16),
    only_with=(amdgcn.fmed3,),
)
def median_before_nearest(x: Expr, low: Expr, high: Expr, *, convert: Op) -> Rewrite:
    """Triton's clamp at whole numbers moves ahead of its `rint` to a byte."""
    whole = ir.rint(x)
    clamped = amdgcn.fmed3(whole, low, high)
    byte = convert(clamped, to=I8)
    return Rewrite(
        match=byte,
        emit=convert(ir.rint(amdgcn.fmed3(ir.canonicalize(x), low, high)), to=I8),
        needs=(Integral(low), Integral(high)),
        single_use=(whole, clamped),
        when=(varies(byte),),
    )


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16, F32),
    over={"nearest": _QUANTISING, "clamp": (*ir.ORDERING_ZEROS, *ir.ORDERING_ZEROS.values())},
    on=(Feature.AMDGCN, Feature.PACKED_F16),
    only_with=_QUANTISING,
)
def clamp_before_nearest(x: Expr, limit: Expr, *, nearest: Op, clamp: Op) -> Rewrite:
    """A clamp at a whole number moves ahead of a rounding, so that it stands by its conversion."""
    return clamped_first(nearest, clamp, x, limit)


def _to_bytes(x: Expr, kind: str) -> Expr:
    if kind == "repaired":
        return ir.trunc(ir.fptoui(x, to=I16 if x.format == F16 else I32), to=I8)
    return (ir.fptosi if kind == "signed" else ir.fptoui)(x, to=I8)


@rule(Phase.PACK, lanes=(2,), formats=(F16, F32), over=_BYTE_KINDS, on=Feature.SDWA)
def to_bytes_in_place(x: Expr, *, kind: str) -> Rewrite:
    """Two conversions to a byte, the second writing its result beside the first's."""
    both, signed = _to_bytes(x, kind), kind == "signed"
    if x.format == F16:
        word = Expr(amdgcn_asm.f16_to_bytes(signed=signed), I16, (x,))
    else:
        word = amdgcn_asm.f32_to_bytes(signed=signed)(x[0], x[1])
    return Rewrite(
        match=both,
        emit=ir.reinterpret(word, both.type),
        when=(WantedPacked(both), Packed(x, is_strict=True)),
        unless=(Uniform(both), MustWait(x)),
    )


@rule(
    Phase.SELECT,
    formats=(BF16,),
    over={"nearest": (*_NEAREST, None), "convert": (ir.fptosi, ir.fptoui)},
    on=Feature.AMDGCN,
    only_with=(ir.fptosi, ir.fptoui),
)
def byte_from_widened(x: Expr, *, nearest: Op | None, convert: Op) -> Rewrite:
    """A bf16 is rounded and converted in f32, where it may be already."""
    byte, emit = (convert(nearest(v) if nearest else v, to=I8) for v in (x, ir.up(x)))
    return Rewrite(byte, emit, when=(varies(byte),))


@rule(
    Phase.PACK,
    leaves={"words": I32},
    lanes=(2,),
    over={"op": (ir.trunc, ir.fptosi, ir.fptoui)},
    on=Feature.PERM,
)
def pack_low_bytes(x: Expr, words: Expr, *, op: Op) -> Rewrite:
    """One v_perm_b32 joins the low bytes of two words."""
    both, words = (op(words, to=I8), words) if op is ir.trunc else (op(x, to=I8), op(x, to=I32))
    joined = ir.trunc(amdgcn.perm(freeze(words[1]), freeze(words[0]), 0x0400), to=I16)
    from_floats = (MadeBy(words, (ir.bitcast, ir.fptoui)),) * (op is ir.trunc)
    when = *from_floats, WantedPacked(both), varies(both)
    return Rewrite(both, ir.reinterpret(joined, both.type), when=when)


@rule(Phase.PACK, formats=(F16,), lanes=(2,), over=_BYTE_KINDS, on=Feature.PERM)
def bytes_from_halves(x: Expr, *, kind: str) -> Rewrite:
    """Two conversions into the halves of a word, so that one v_perm_b32 picks four bytes."""
    both, halves = _to_bytes(x, kind), (ir.fptosi if kind == "signed" else ir.fptoui)(x, to=I16)
    four = ir.reinterpret(ir.reinterpret(halves, I32), vector(4, I8))
    when = WantedPacked(both), AmongManyLanes(both, 4), varies(both)
    return Rewrite(both, ir.pair(four[0], four[2]), when=when)
