define float @f(bfloat %a) "denormal-fp-math"="dynamic,dynamic" {
  %d0a = fneg bfloat %a
  %d0 = fneg bfloat %d0a
  %w = fpext bfloat %d0 to float
  %d1 = call float @llvm.fma(float 0.0, float 0x3FF0000000000000, float 0x8000000000000000)
    %r = call float @llvm.maximumnum(float %w, float %d1)
  ret float %r
}
