"""AMD's intrinsics."""

from samebits.ops.registry import intrinsic

rcp, rsq, sqrt, exp2, log = (
    intrinsic(f"amdgcn.{name}.{{0}}", transcendental=True)
    for name in ("rcp", "rsq", "sqrt", "exp2", "log")
)
fmed3 = intrinsic("amdgcn.fmed3.{0}")
perm = intrinsic("amdgcn.perm")
div_fixup = intrinsic("amdgcn.div.fixup.{0}")
ubfe = intrinsic("amdgcn.ubfe.{0}")
