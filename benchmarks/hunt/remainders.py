"""`python -m benchmarks.hunt.remainders`: the routine for `frem` against the C library's `fmod`.

The routine's own IR is compiled for this processor, so 2^30 aimed inputs take minutes, not hours.
"""

import argparse
import ctypes
import sys

import numpy as np

from samebits.evaluate import Evaluator, jit
from samebits.formats import F32, F64, Format
from samebits.ops.routines_with_loops import remainder
from samebits.terms import bv
from samebits.verify.samples import aimed_row

_CHUNK = 1 << 16
_LOOP = """
{definition}
define void @remainders(ptr %rows) #0 {{
entry:
  br label %turn
turn:
  %index = phi i64 [ 0, %entry ], [ %next, %turn ]
  %a.place = getelementptr {type}, ptr %rows, i64 %index
  %b.place = getelementptr {type}, ptr %a.place, i64 {count}
  %a = load {type}, ptr %a.place
  %b = load {type}, ptr %b.place
  %result = call {type} @{name}({type} %a, {type} %b)
  store {type} %result, ptr %a.place
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, {count}
  br i1 %more, label %turn, label %done
done:
  ret void
}}
attributes #0 = {{ nounwind }}
"""


def wrong_remainders(format: Format, count: int) -> list[tuple[float, float]]:
    """The operands, among the first `count` aimed pairs, whose remainder is not that of `fmod`."""
    routine, counter = remainder(format), bv.var("counter", 32)
    text = _LOOP.format(
        definition=routine.definition, name=routine.text, type=format.llvm, count=_CHUNK
    )
    code = jit.NativeCode(text, jit.host(), True)
    run = code.entry("remainders")
    aimed = Evaluator(aimed_row([format, format], counter), [counter], optimise=True)
    wrong = []
    for start in range(0, count, _CHUNK):
        rows = np.array(aimed(np.arange(start, start + _CHUNK, dtype=np.uint32)))
        a, b = rows.view(f"f{rows.itemsize}").copy()
        run(ctypes.c_void_p(rows.ctypes.data))
        with np.errstate(invalid="ignore"):
            right = np.fmod(a, b)
        are_nan = np.isnan(right) & np.isnan(rows[0].view(right.dtype))
        differs = (rows[0] != right.view(rows.dtype)) & ~are_nan
        wrong += zip(a[differs].tolist(), b[differs].tolist(), strict=True)
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hunt.remainders")
    parser.add_argument("--bits", type=int, default=30, choices=range(16, 33), metavar="16..32")
    bits, status = parser.parse_args().bits, 0
    for format in (F32, F64):
        wrong = wrong_remainders(format, 1 << bits)
        print(f"{format}: {len(wrong)} wrong of 2^{bits}", *wrong[:4], flush=True)
        status |= bool(wrong)
    return status


if __name__ == "__main__":
    sys.exit(main())
