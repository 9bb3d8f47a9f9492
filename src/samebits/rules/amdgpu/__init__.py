"""Rules for AMD."""

MODULES: tuple[str, ...] = (
    "triton",
    "division",
    "roots",
    "functions",
    "single",
    "extrema",
    "bfloat",
    "narrowing",
    "mixed",
    "integers",
    "halves",
)
