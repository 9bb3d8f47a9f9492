"""AMD's intrinsics."""

from samebits.ops import ir
from samebits.ops.op import Expr, bits
from samebits.ops.registry import composite, intrinsic

rcp, rsq, sqrt, exp2, log = (
    intrinsic(f"amdgcn.{name}.{{0}}", transcendental=True)
    for name in ("rcp", "rsq", "sqrt", "exp2", "log")
)
sin, cos = (intrinsic(f"amdgcn.{name}.{{0}}", transcendental=True) for name in ("sin", "cos"))
fract = intrinsic("amdgcn.fract.{0}")
frexp_mant = intrinsic("amdgcn.frexp.mant.{0}")
fmed3 = intrinsic("amdgcn.fmed3.{0}")
perm = intrinsic("amdgcn.perm")
div_fixup = intrinsic("amdgcn.div.fixup.{0}")
ubfe = intrinsic("amdgcn.ubfe.{0}")


@composite()
def with_plain_nan(x: Expr) -> Expr:
    """`x`, but a NaN has no payload."""
    return ir.select(ir.fcmp["uno"](x, 0.0), bits(x.type, x.format.quiet_nan), x)
