"""Instruction counts beside `llc-22 -O3`, for the operation suite and for real kernels."""

from benchmarks.counts.measure import baseline_count, count
from benchmarks.counts.suite import operation_ir

__all__ = ["baseline_count", "count", "operation_ir"]
