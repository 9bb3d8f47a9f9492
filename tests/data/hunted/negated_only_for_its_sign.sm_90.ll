define float @f(float %a, float %b) {
  %v0 = call float @llvm.maximum(float %a, float %a)
  %v1 = call float @llvm.copysign(float %b, float %v0)
  %v2 = fmul float %v1, 0xBFF0000000000000
  %v3 = call float @llvm.copysign(float %v0, float %v2)
  %v4 = call float @llvm.ldexp(float %v3, i32 -30)
  ret float %v4
}
