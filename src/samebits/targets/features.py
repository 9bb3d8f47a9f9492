"""What a processor can do. Rules ask for these, never for a processor's name."""

from enum import Enum, auto
from typing import NamedTuple


class Isa(Enum):
    """An instruction set; the value is the triple that LLVM 22 compiles for."""

    PTX = "nvptx64-nvidia-cuda"
    AMDGCN = "amdgcn-amd-amdhsa"


class PtxVersion(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


class Feature(Enum):
    __hash__ = object.__hash__  # Enum's own is slow, and conditions ask for features all the time

    PTX = auto()
    AMDGCN = auto()

    # Either vendor.
    F16_MATH = auto()  # f16 add, multiply and fma
    PACKED_F16 = auto()  # the same on both halves of a register
    PACKED_F32 = auto()  # f32 add, multiply and fma on a register pair
    PACKED_I16 = auto()  # 16-bit integer add, min and max on both halves
    BF16_FMA = auto()  # a bf16 fma that rounds once
    CVT_PACKED = auto()  # two f32 to two f16 or bf16, ties to even
    MAXIMUM = auto()  # min and max that pass a NaN on

    # NVIDIA.
    F16_MASK = auto()  # `set` on f16 with an integer result
    F16_EX2 = auto()  # ex2.approx.f16, tanh.approx
    F16_MIN_MAX = auto()  # min and max on f16 and bf16
    FMA_RELU = auto()  # fma.rn.relu, cvt.rn.relu
    BF16_MATH = auto()  # bf16 add, multiply, compare, ex2, and conversion from any type
    MIXED_PRECISION = auto()  # fma, add and sub with 16-bit operands and an f32 result
    LOP3 = auto()

    # AMD.
    PERM = auto()  # v_perm_b32
    SDWA = auto()  # sub-word operands, in vector registers at least
    OP_SEL = auto()  # 16-bit VOP3 instructions choose their halves
    TRUE16 = auto()  # registers are addressed by halves, and LLVM 22 does so by default
    MAD_MIX = auto()  # the unfused v_mad_mix
    FMA_MIX = auto()  # the fused v_fma_mix
    FMA_LEGACY = auto()  # an f32 fma in which zero times anything is zero
    IEEE_MODE_BIT = auto()  # min and max pass a signaling NaN on, as MODE.IEEE asks
    WAVE32 = auto()  # waves have 32 lanes by default
    FORWARDING_HAZARDS = auto()  # a wait after a transcendental or a sub-word write


PTX_NEEDED = {
    Feature.LOP3: PtxVersion(4, 3),
    Feature.F16_MATH: PtxVersion(4, 2),
    Feature.F16_MASK: PtxVersion(6, 5),
    Feature.F16_EX2: PtxVersion(7, 0),
    Feature.FMA_RELU: PtxVersion(7, 0),
    Feature.BF16_MATH: PtxVersion(7, 8),
    Feature.PACKED_I16: PtxVersion(8, 0),
    Feature.PACKED_F32: PtxVersion(8, 6),
    Feature.MIXED_PRECISION: PtxVersion(8, 6),
}
"""The PTX version that brought a feature, where a processor that has it can take an older one."""
