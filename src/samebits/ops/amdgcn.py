"""AMD's intrinsics."""

from samebits.ir.types import BFLOAT, I1, struct
from samebits.ops import ir
from samebits.ops.op import Expr, Form, Op, bits
from samebits.ops.registry import composite, intrinsic

rcp, rsq, sqrt, exp2, log = (
    intrinsic(f"amdgcn.{name}.{{0}}", transcendental=True)
    for name in ("rcp", "rsq", "sqrt", "exp2", "log")
)
sin, cos = (intrinsic(f"amdgcn.{name}.{{0}}", transcendental=True) for name in ("sin", "cos"))
fract = intrinsic("amdgcn.fract.{0}")
frexp_mant = intrinsic("amdgcn.frexp.mant.{0}")
fmed3 = intrinsic("amdgcn.fmed3.{0}")
fma_legacy = intrinsic("amdgcn.fma.legacy")
perm = intrinsic("amdgcn.perm")
div_fixup = intrinsic("amdgcn.div.fixup.{0}")
div_fmas = intrinsic("amdgcn.div.fmas.{0}")
ubfe = intrinsic("amdgcn.ubfe.{0}")
readfirstlane = Op(
    "amdgcn.readfirstlane", Form.CALL, "llvm.amdgcn.readfirstlane.{0}", obeys_mode=False
)
"""Only for constants. It is not registered, so the input's own calls stay where they are."""


@composite()
def with_plain_nan(x: Expr) -> Expr:
    """`x`, but a NaN has no payload."""
    return ir.select(ir.fcmp["uno"](x, 0.0), bits(x.type, x.format.quiet_nan), x)


_ABSORBED_BELOW = 17 * 128 + 64
"""17.5 binades, in bf16's bits: under a product's last digit, yet above half of f32's."""


@composite(obeys_mode=False)
def audible(c: Expr, product: Expr) -> Expr:
    """`c`, unless it is nonzero and far below `product`: then a larger number of its sign."""
    # One less, a zero has the largest magnitude, and so stays what it is.
    less = ir.add(ir.bits_of(c), -1)
    signed = ir.copysign(product, ir.bitcast(less, to=BFLOAT))
    least = ir.usub_sat(ir.bits_of(signed), _ABSORBED_BELOW)
    return ir.bitcast(ir.add(ir.umax(less, least), 1), to=BFLOAT)


_div_scale = Op("amdgcn.div.scale", Form.CALL, "llvm.amdgcn.div.scale.{0}")


def _scaling(numerator: Expr, denominator: Expr, *, of_numerator: bool) -> Expr:
    operands = numerator, denominator, bits(I1, of_numerator)
    return Expr(_div_scale, struct((numerator.type, I1)), operands)


@composite(takes_vectors=False)
def scaled_numerator(numerator: Expr, denominator: Expr) -> Expr:
    return ir.field(_scaling(numerator, denominator, of_numerator=True), 0)


@composite(takes_vectors=False)
def scaled_denominator(numerator: Expr, denominator: Expr) -> Expr:
    return ir.field(_scaling(numerator, denominator, of_numerator=False), 0)


@composite(result=I1, takes_vectors=False)
def is_rescaled(numerator: Expr, denominator: Expr) -> Expr:
    """Whether the two were scaled apart, which `div_fmas` has to undo."""
    return ir.field(_scaling(numerator, denominator, of_numerator=True), 1)
