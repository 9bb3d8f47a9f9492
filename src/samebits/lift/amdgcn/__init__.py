"""AMDGCN assembly, intrinsics and inline asm, lifted into the model."""

from samebits.lift.amdgcn.module import lift

__all__ = ["lift"]
