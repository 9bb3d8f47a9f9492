"""Rules for AMD."""

MODULES: tuple[str, ...] = (
    "triton",
    "division",
    "roots",
    "single",
    "rounding",
    "extrema",
    "bfloat",
    "narrowing",
    "mixed",
    "bytes",
    "halves",
)
