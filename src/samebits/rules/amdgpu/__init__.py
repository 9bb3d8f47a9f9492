"""Rules for AMD."""

MODULES: tuple[str, ...] = (
    "open_coded",
    "division",
    "roots",
    "functions",
    "single",
    "extrema",
    "selects",
    "bfloat",
    "narrowing",
    "mixed",
    "integers",
    "halves",
)
