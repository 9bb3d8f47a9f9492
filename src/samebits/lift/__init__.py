"""LLVM IR and assembly, turned into blocks of terms and effects."""
