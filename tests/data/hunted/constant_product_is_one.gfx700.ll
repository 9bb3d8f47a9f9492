define float @f(float %a) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = call nnan ninf nsz float @llvm.fma(float 0x3FF0000000000000, float 0x3FF0000000000000, float %a)
  %v1 = fmul nnan ninf float %v0, %v0
  ret float %v1
}
