"""Rules for AMD."""

MODULES: tuple[str, ...] = ()
