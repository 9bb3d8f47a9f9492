"""What LLVM needs to know to generate code. A plain tuple, since it crosses to the worker."""

from typing import NamedTuple

WAVE64 = "+wavefrontsize64"
_NVPTX_SCALARS = "i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
NVPTX_LAYOUT = f"e-p6:32:32-{_NVPTX_SCALARS}"
NVPTX_SHORT_LAYOUT = f"e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32-{_NVPTX_SCALARS}"
AMDGCN_LAYOUT = (
    "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32"
    "-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256"
    "-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
)


class Machine(NamedTuple):
    triple: str
    layout: str
    processor: str
    features: str = ""
    level: int = 3
    flags: tuple[str, ...] = ()  # LLVM's own options, which cannot be unset in a process

    @property
    def has_short_pointers(self) -> bool:
        return self.layout == NVPTX_SHORT_LAYOUT
