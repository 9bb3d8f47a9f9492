"""Rules for NVIDIA."""

MODULES: tuple[str, ...] = (
    "intrinsics",
    "narrowing",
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
