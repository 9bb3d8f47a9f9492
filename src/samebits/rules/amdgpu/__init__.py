"""Rules for AMD."""

MODULES: tuple[str, ...] = (
    "open_coded",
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
