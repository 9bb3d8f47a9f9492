"""Rules that keep the faults of LLVM 22 out of our output. `docs/llvm-faults.md` lists them."""

MODULES: tuple[str, ...] = (
    "missing",
    "subnormals",
    "flushing",
    "conversions",
    "wide_integers",
    "rounding",
    "signs",
    "selects",
    "amd_folds",
)
