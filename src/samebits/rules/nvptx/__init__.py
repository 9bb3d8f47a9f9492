"""Rules for NVIDIA."""

MODULES: tuple[str, ...] = (
    "intrinsics",
    "relu",
    "mixed",
    "roots",
    "division",
    "single",
    "rounding",
    "selects",
    "conversions",
    "ranges",
    "unfused",
)
