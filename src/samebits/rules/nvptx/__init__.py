"""Rules for NVIDIA."""

MODULES: tuple[str, ...] = (
    "intrinsics",
    "integers",
    "narrowing",
    "relu",
    "mixed",
    "roots",
    "reciprocals",
    "division",
    "single",
    "rounding",
    "selects",
    "quantising",
    "saturation",
    "conversions",
    "exponential",
    "sigmoids",
    "ranges",
    "unfused",
)
