"""The ways to give terms values, behind one signature, so that each meets the same oracle."""

import platform

import numpy as np

from samebits.evaluate import Evaluator, evaluate, jit
from samebits.formats import BF16, F16, F32, F64, Rounding
from samebits.terms import Interpreter

FORMATS = {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64}
ROUNDINGS = {
    "rn": Rounding.NEAREST_EVEN,
    "rz": Rounding.TOWARD_ZERO,
    "ru": Rounding.UP,
    "rd": Rounding.DOWN,
}
# No AVX, F16C, FMA or SSE4.1.
OLD_CPU = jit.Cpu("x86-64" if platform.machine() == "x86_64" else "generic", "")


def on_old_cpu(terms, inputs):
    host, jit.host = jit.host, lambda: OLD_CPU
    try:
        return evaluate(terms, inputs)
    finally:
        jit.host = host


def optimised(terms, inputs):
    return Evaluator(terms, inputs, optimise=True)(*inputs.values())


def interpreted(terms, inputs):
    run = Interpreter(terms, inputs)
    rows = zip(*(np.asarray(column).tolist() for column in inputs.values()), strict=True)
    results = [run(dict(zip(inputs, row, strict=True))) for row in rows]
    return [np.array(column, np.uint64) for column in zip(*results, strict=True)]


ENGINES = {
    "native": evaluate,
    "optimised": optimised,
    "old cpu": on_old_cpu,
    "interpreter": interpreted,
}
