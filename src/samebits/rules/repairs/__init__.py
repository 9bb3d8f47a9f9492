"""Rules that keep the faults of LLVM 22 out of our output."""

MODULES: tuple[str, ...] = ()
