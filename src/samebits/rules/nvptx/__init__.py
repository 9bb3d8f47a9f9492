"""Rules for NVIDIA."""

MODULES: tuple[str, ...] = (
    "intrinsics",
    "relu",
    "mixed",
    "roots",
    "division",
    "rounding",
    "conversions",
    "ranges",
    "unfused",
)
