"""Rules for both vendors."""

MODULES: tuple[str, ...] = (
    "idle",
    "fusion",
    "narrowing",
    "division",
    "integers",
    "rounding",
    "min_max",
)
