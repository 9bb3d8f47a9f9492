"""Wide vectors give the right lanes, for work that grows only as they do."""

import sys

import numpy as np
import pytest

import samebits
from samebits import passes
from samebits.targets import TARGETS


def inserting(width: int) -> str:
    """Lane n becomes x + n. Half way, one branch reads a lane, and another overwrites two."""
    vector, middle = f"<{width} x half>", width // 2
    lines = ["define void @f(half %x, ptr %p, ptr %q) {", f"%v0 = load {vector}, ptr %p"]
    for n in range(width):
        lines += [
            f"%s{n} = fadd half %x, {n % 1024}.0",
            f"%v{n + 1} = insertelement {vector} %v{n}, half %s{n}, i32 {n}",
        ]
    lines += [
        f"%unset = extractelement {vector} %v{middle}, i32 {middle}",
        f"%w = insertelement {vector} %v{middle}, half %unset, i32 0",
        f"%again = insertelement {vector} %w, half %x, i32 0",
        f"%b = insertelement {vector} %again, half %unset, i32 1",
        f"%r = fdiv {vector} %v{width}, %b",
        f"store {vector} %r, ptr %q",
    ]
    return "\n  ".join([*lines, "ret void\n}"])


def test_each_version_of_a_vector_keeps_its_own_lanes():
    width, x = 96, np.float16(3)
    old = np.arange(200, 200 + width, dtype=np.float16)
    sums = x + np.arange(width, dtype=np.float16)
    divisors = np.concatenate([[x, old[width // 2]], sums[2 : width // 2], old[width // 2 :]])
    rewritten = passes.transform(inserting(width), TARGETS["sm_90"]).text
    assert "fdiv" not in rewritten
    result = samebits.run(rewritten, 3.0, old, np.zeros_like(old), target="sm_90")
    assert list(result.buffers.values())[1].tolist() == (sums / divisors).tolist()


def operating(element: str, operation: str, width: int) -> str:
    return f"""define void @f(ptr %p, ptr %q) {{
      %a = load T, ptr %p
      %b = load T, ptr %q
      %r = {operation}
      store T %r, ptr %p
      ret void
    }}""".replace("T", f"<{width} x {element}>")


def calls(source: str) -> int:
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        passes.transform(source, TARGETS["gfx942"])
    finally:
        sys.setprofile(None)
    return len(events)


@pytest.mark.parametrize(
    ("element", "operation"),
    [("bfloat", "fmul T %a, %b"), ("half", "call T @llvm.maxnum(T %a, T %b)")],
)
def test_work_is_linear_in_the_lanes(element, operation):
    _, narrow, wide = (calls(operating(element, operation, width)) for width in (8, 160, 640))
    assert wide < 4.4 * narrow
