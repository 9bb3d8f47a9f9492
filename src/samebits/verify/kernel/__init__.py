"""Checking a kernel's assembly against its IR, by running both."""

from samebits.verify.kernel.check import Licence, check_kernel

__all__ = ["Licence", "check_kernel"]
