define float @f(float %a, float %b) {
  %v0 = call float @llvm.copysign(float %a, float 0x0000000000000000)
  %v1 = fmul float 0xBFF0000000000000, %v0
  %v2 = fneg float %v1
  %v3 = call float @llvm.ldexp(float %v2, i32 0)
  %v4 = call float @llvm.copysign(float %b, float %v3)
  ret float %v4
}
