"""Rules that give every target the same bits."""

MODULES: tuple[str, ...] = ("freedoms",)
