"""Rules for AMD."""

MODULES: tuple[str, ...] = (
    "triton",
    "division",
    "roots",
    "single",
    "extrema",
    "bfloat",
    "narrowing",
    "mixed",
    "integers",
    "halves",
)
