"""Every processor that LLVM 22 knows, with its features. Only this table knows their names."""

from samebits.errors import InputError
from samebits.records import Record
from samebits.targets.features import PTX_NEEDED, Feature, Isa, PtxVersion


class Target(Record):
    name: str
    isa: Isa
    features: frozenset[Feature]
    generation: int
    """The compute capability (90 for sm_90a), or AMD's major version (9 for gfx942)."""
    min_ptx: PtxVersion | None = None

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def triple(self) -> str:
        return self.isa.value

    def has(self, *features: Feature) -> bool:
        return self.features.issuperset(features)

    def limited_to(self, ptx: PtxVersion | None) -> "Target":
        """This processor without the features that `ptx` cannot spell."""
        if ptx is None or self.isa is not Isa.PTX:
            return self
        too_new = {feature for feature, needed in PTX_NEEDED.items() if needed > ptx}
        return self.replace(features=self.features - too_new)


_NVIDIA_SINCE = {
    20: {Feature.PTX},
    50: {Feature.LOP3},
    53: {Feature.F16_MATH, Feature.PACKED_F16, Feature.F16_MASK},
    75: {Feature.F16_EX2},
    80: {
        Feature.BF16_FMA,
        Feature.CVT_PACKED,
        Feature.F16_MIN_MAX,
        Feature.FMA_RELU,
        Feature.MAXIMUM,
    },
    90: {Feature.BF16_MATH, Feature.PACKED_I16},
    100: {Feature.MIXED_PRECISION, Feature.PACKED_F32},
}

_NVIDIA_BY_FIRST_PTX = {
    (3, 2): "20 21 30 35",
    (4, 0): "32 50",
    (4, 1): "37 52",
    (4, 2): "53",
    (5, 0): "60 61 62",
    (6, 0): "70",
    (6, 1): "72",
    (6, 3): "75",
    (7, 0): "80",
    (7, 1): "86",
    (7, 4): "87",
    (7, 8): "89 90",
    (8, 0): "90a",
    (8, 6): "100 100a 101 101a",
    (8, 7): "120 120a",
    (8, 8): "100f 101f 103 103a 103f 120f 121 121a 121f",
    (9, 0): "88 110 110a 110f",
}

_GFX6 = frozenset({Feature.AMDGCN, Feature.IEEE_MODE_BIT})
_GFX8 = _GFX6 | {Feature.F16_MATH, Feature.PERM, Feature.SDWA}
_GFX9 = _GFX8 | {
    Feature.OP_SEL,
    Feature.PACKED_F16,
    Feature.PACKED_I16,
}
_GFX906 = _GFX9 | {Feature.FMA_MIX}
_GFX90A = _GFX906 | {Feature.PACKED_F32}
_GFX942 = _GFX90A | {Feature.FORWARDING_HAZARDS}
_GFX950 = _GFX942 | {Feature.CVT_PACKED, Feature.MAXIMUM}
_GFX10 = _GFX906 | {Feature.WAVE32}
_RDNA2 = _GFX10 | {Feature.FMA_LEGACY}
_RDNA3 = _RDNA2 - {Feature.SDWA}
_GFX12 = (_RDNA3 | {Feature.MAXIMUM}) - {Feature.IEEE_MODE_BIT}
_GFX1250 = _GFX12 | {Feature.BF16_FMA, Feature.CVT_PACKED, Feature.PACKED_F32}

_AMD = (
    (6, _GFX6, "gfx600 gfx601 gfx602 tahiti pitcairn verde oland hainan generic"),
    (7, _GFX6, "gfx700 gfx701 gfx702 gfx703 gfx704 gfx705"),
    (7, _GFX6, "kaveri hawaii kabini mullins bonaire generic-hsa"),
    (8, _GFX8, "gfx801 gfx802 gfx803 gfx805 gfx810"),
    (8, _GFX8, "carrizo iceland tonga fiji polaris10 polaris11 tongapro stoney"),
    (9, _GFX9, "gfx9-generic"),
    (9, _GFX9 | {Feature.MAD_MIX}, "gfx900 gfx902 gfx909 gfx90c"),
    (9, _GFX906, "gfx904 gfx906 gfx908"),
    (9, _GFX90A, "gfx90a"),
    (9, _GFX942, "gfx942 gfx9-4-generic"),
    (9, _GFX950, "gfx950"),
    (10, _GFX10, "gfx1010 gfx1011 gfx1012 gfx1013 gfx10-1-generic"),
    (10, _RDNA2, "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic"),
    (11, _RDNA3 | {Feature.TRUE16}, "gfx1100 gfx1101 gfx1102 gfx1103 gfx11-generic"),
    (11, _RDNA3 | {Feature.TRUE16}, "gfx1150 gfx1151 gfx1152 gfx1153"),
    (12, _GFX12, "gfx1200 gfx1201 gfx12-generic"),
    (12, _GFX1250, "gfx1250 gfx1251"),
)


def _nvidia(suffix: str, first_ptx: PtxVersion) -> Target:
    capability = int(suffix.rstrip("af"))
    gained = (features for since, features in _NVIDIA_SINCE.items() if since <= capability)
    return Target(f"sm_{suffix}", Isa.PTX, frozenset().union(*gained), capability, first_ptx)


TARGETS = {
    f"sm_{suffix}": _nvidia(suffix, PtxVersion(*version))
    for version, suffixes in _NVIDIA_BY_FIRST_PTX.items()
    for suffix in suffixes.split()
} | {
    name: Target(name, Isa.AMDGCN, features, generation)
    for generation, features, names in _AMD
    for name in names.split()
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise InputError(f"unknown processor {name!r}; a target is named like sm_90 or gfx942")
    return TARGETS[name]
