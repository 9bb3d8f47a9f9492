"""The operations that the rewriter knows: their signatures, and how LLVM text spells them."""
