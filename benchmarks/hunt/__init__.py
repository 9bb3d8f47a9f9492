"""Hunt for miscompiles: small functions through plain LLVM and through us, each one checked."""
