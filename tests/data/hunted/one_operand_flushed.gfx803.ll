define float @f(float %a, float %b, float %c) "denormal-fp-math"="preserve-sign,ieee" {
  %v0 = call float @llvm.copysign(float %a, float %a)
  %v1 = fneg float %v0
  %v2 = call float @llvm.minimum(float %b, float %v1)
  %v3 = fneg float %v2
  %v4 = call float @llvm.minnum(float %v3, float %c)
  ret float %v4
}
