define float @f(float %a, float %b, float %c) {
  %v0 = call nnan ninf nsz float @llvm.copysign(float %a, float %b)
  %v1 = call nnan float @llvm.maximumnum(float %a, float %v0)
  %v2 = fneg contract float %v1
  %v3 = fadd nsz float %c, %v2
  %v4 = fcmp nnan ule float 0x47EFFFFFE0000000, %v3
  %v5 = select nnan ninf nsz i1 %v4, float 0x47EFFFFFE0000000, float %v3
  ret float %v5
}
