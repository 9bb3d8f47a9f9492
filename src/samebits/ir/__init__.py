"""LLVM IR as text: finding its parts, parsing them on demand, and spelling new ones."""
