"""Rules for NVIDIA."""

MODULES: tuple[str, ...] = ("intrinsics", "relu", "mixed", "unfused")
