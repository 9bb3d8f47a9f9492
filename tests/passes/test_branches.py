"""The short branches that libdevice leaves become selects."""

import pytest

from support.rewriting import assert_right, rewritten

HEAD = """\
@name = private constant [11 x i8] c"__CUDA_FTZ\\00"
declare i32 @__nvvm_reflect(ptr)
define float @f(float %a, float %b) {
  %answer = call i32 @__nvvm_reflect(ptr @name)
  %big = fcmp ogt float %a, 1.0
"""
NESTED = """\
  br i1 %big, label %outer, label %end
outer:
  %low = fcmp olt float %b, 0.0
  br i1 %low, label %right, label %left
left:
  %l = WORK float %a, %b
  br label %join
right:
  %r = fsub float %a, %b
  br label %join
join:
  %j = phi nnan float [ %l, %left ], [ %r, %right ]
  %k = phi float [ 2.0, %right ], [ 3.0, %left ]
  %m = fmul float %j, %k
  br label %end
end:
  %e = phi float [ %b, %0 ], [ %m, %join ]
  ret float %e
}
"""
LOOP = """\
  br label %top
top:
  %n = phi float [ 0.0, %0 ], [ %next, %end ]
  br i1 %big, label %arm, label %end
arm:
  br label %end
end:
  %step = phi float [ 1.0, %top ], [ 2.0, %arm ]
  %next = fadd float %n, %step
  %again = fcmp olt float %next, 3.0
  br i1 %again, label %top, label %out
out:
  ret float %next
}
"""


@pytest.mark.parametrize(
    ("body", "branches"),
    [(NESTED.replace("WORK", "fadd"), 0), (NESTED.replace("WORK", "fdiv"), 2), (LOOP, 1)],
)
def test_only_cheap_arms_are_flattened(body, branches):
    result = rewritten(HEAD + body, "sm_90").text
    assert result.count("br i1") == branches
    assert_right(HEAD + body, "sm_90")


def three_ways(lane, element, work):
    return f"""\
  %x{lane} = extractelement <2 x {element}> %a, i32 {lane}
  %above{lane} = fcmp ogt {element} %x{lane}, %b
  br i1 %above{lane}, label %down{lane}, label %other{lane}
other{lane}:
  %below{lane} = fcmp olt {element} %x{lane}, -2.0
  br i1 %below{lane}, label %up{lane}, label %end{lane}
up{lane}:
  %u{lane} = {work} {element} %x{lane}, %b
  br label %end{lane}
down{lane}:
  %d{lane} = fsub {element} %x{lane}, %b
  br label %end{lane}
end{lane}:
  %y{lane} = phi {element} [ %d{lane}, %down{lane} ], [ 0.0, %other{lane} ], [ %u{lane}, %up{lane} ]
"""


@pytest.mark.parametrize(
    ("element", "work", "target", "branches"),
    [
        ("half", "fadd", "sm_80", 0),
        ("bfloat", "fadd", "sm_90", 0),
        ("bfloat", "fadd", "sm_80", 4),
        ("half", "fdiv", "sm_90", 4),
    ],
)
def test_a_choice_of_three_halves_is_flattened_where_selects_pair(element, work, target, branches):
    both = f"<2 x {element}>"
    text = f"""define {both} @f({both} %a, {element} %b) {{
      {three_ways(0, element, work)}{three_ways(1, element, work)}
      %low = insertelement {both} poison, {element} %y0, i32 0
      %r = insertelement {both} %low, {element} %y1, i32 1
      ret {both} %r
    }}"""
    assert rewritten(text, target).text.count("br i1") == branches
    assert_right(text, target)
