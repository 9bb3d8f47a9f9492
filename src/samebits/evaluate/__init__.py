"""Giving terms values: native vector code for arrays and sweeps, and the SMT encoding."""

from samebits.evaluate.arrays import Bits, Evaluator, dtype_of, evaluate

__all__ = ["Bits", "Evaluator", "dtype_of", "evaluate"]
