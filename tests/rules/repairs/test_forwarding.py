"""A float that comes back from a phi, an aggregate or memory is the float itself, and no other."""

import pytest

from benchmarks.hunt.faults import Fault
from samebits.passes.forwarding import forward_floats

INSERT = "%s = insertvalue { float, [2 x float] } poison, float %a, 1, 0"
AGAIN = "%u = insertvalue { float, [2 x float] } %s"
TAKE = "%t = extractvalue { float, [2 x float] } %u, 1, 0"
LOAD = "%t = load float, ptr %c"


@pytest.mark.parametrize(
    ("body", "operand"),
    [
        ("br label %n; n: %t = phi float [ %a, %0 ]", "%a"),
        (
            "br i1 poison, label %m, label %n; m: br label %n; "
            "n: %t = phi float [ %a, %0 ], [ %b, %m ]",
            "%t",
        ),
        (
            "br i1 poison, label %m, label %n; m: br label %n; "
            "n: %t = phi float [ %a, %0 ]; , [ %b, %m ]",
            "%t",
        ),
        (f"{INSERT}; {AGAIN}, float %b, 1, 1; {TAKE}", "%a"),
        (
            f"{INSERT}; {AGAIN}, [2 x float] poison, 1; {TAKE}",
            "%t",
        ),
        (f"store float 2.5e+00, ptr %c; {LOAD}", "2.5e+00"),
        (f"store float %a, ptr %c; store i8 0, ptr null; {LOAD}", "%t"),
        (f"store float %a, ptr %c; %x = call float @llvm.sqrt.f32(float %b); {LOAD}", "%a"),
        (f"store float %a, ptr %c; call void %c(); {LOAD}", "%t"),
        (f"%s = load float, ptr %c; {LOAD}", "%s"),
        (f"%s = load float, ptr %c; %x = load atomic i8, ptr null acquire, align 1; {LOAD}", "%t"),
        (f"store volatile float %a, ptr %c; {LOAD}", "%t"),
        (f"store float %a, ptr %c; br label %n; n: {LOAD}", "%t"),
    ],
)
def test_only_the_same_value_is_forwarded(body, operand):
    text = Fault(
        "", "sm_80", "float(float, float, ptr)", f"{body}; %r = fneg float %t"
    ).program.text
    forwarded = forward_floats(text)
    assert f"%r = fneg float {operand}\n" in forwarded
    assert forwarded.count("\n") == text.count("\n")
