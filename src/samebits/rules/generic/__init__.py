"""Rules for both vendors."""

MODULES: tuple[str, ...] = ("fusion", "narrowing", "division", "integers", "rounding", "min_max")
