import pytest

from support.rewriting import assert_right, rewritten

ASKS = """\
@question = private constant [{size} x i8] c"{question}\\00"
declare i32 @__nvvm_reflect(ptr)
define float @f(float %a, i1 %c) {{
entry:
  %answer = call i32 @__nvvm_reflect(ptr @question)
  %no = icmp eq i32 %answer, 0
  br i1 %no, label %plain, label %special
special:
  %doubled = fmul contract float %a, 2.5
  br label %join
plain:
  %tripled = fmul contract float %a, 3.0
  br label %join
join:
  %product = phi float [ %doubled, %special ], [ %tripled, %plain ]
  %sum = fadd contract float %product, %a
  br i1 %c, label %more, label %end
more:
  br label %end
end:
  %r = phi float [ %sum, %join ], [ %a, %more ]
  ret float %r
}}
!llvm.module.flags = !{{!0}}
!0 = !{{i32 4, !"nvvm-reflect-ftz", i32 {flushes}}}
"""


@pytest.mark.parametrize(
    ("question", "flushes", "factor"),
    [
        ("__CUDA_FTZ", 1, "0x4004"),
        ("__CUDA_FTZ", 0, "0x4008"),
        ("__CUDA_ARCH", 0, "0x4004"),
        ("__CUDA_PREC_SQRT", 1, "0x4008"),
    ],
)
def test_the_branch_that_llvm_would_take_is_the_one_left(question, flushes, factor):
    text = ASKS.format(size=len(question) + 1, question=question, flushes=flushes)
    output = rewritten(text, "sm_90")
    assert f"@llvm.fma.f32(float %a, float {factor}" in output.text
    assert "fmul" not in output.text
    assert [remark.line for remark in output.remarks] == [16]
    assert_right(text, "sm_90", fp_contract="off")
