"""Rules for both vendors."""

MODULES: tuple[str, ...] = (
    "signs",
    "fusion",
    "narrowing",
    "division",
    "integers",
    "rounding",
    "min_max",
)
