"""Checking a kernel's assembly against its IR, by running both."""

from samebits.verify.kernel.check import Demands, Licence, check_kernel

__all__ = ["Demands", "Licence", "check_kernel"]
