"""Checking a kernel's assembly against its IR, by running both."""

from samebits.verify.kernel.check import check_kernel

__all__ = ["check_kernel"]
