define float @f(float %a, float %b, float %c) {
  %v0 = call float @llvm.round(float %a)
  %v1 = fcmp nsz ult float %b, %v0
  %v2 = select i1 %v1, float %v0, float %b
  %v3 = call nnan ninf float @llvm.fmuladd(float %c, float %v2, float %b)
  ret float %v3
}
