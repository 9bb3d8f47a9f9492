"""Lift LLVM IR, functions and kernels alike, to the form that runs and is proved."""

from samebits.lift.llvm.module import lift

__all__ = ["lift"]
