"""Rules for NVIDIA."""

MODULES: tuple[str, ...] = (
    "intrinsics",
    "narrowing",
    "relu",
    "mixed",
    "roots",
    "reciprocals",
    "division",
    "single",
    "rounding",
    "selects",
    "conversions",
    "exponential",
    "ranges",
    "unfused",
)
