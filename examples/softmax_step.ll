; x*s - max(x*s, peak): the exponent of a softmax, which must never be positive.
; LLVM fuses the product into the subtraction but not into the maximum, and then it can be.
define float @exponent(float %x, float %s, float %peak) {
  %scaled = fmul contract float %x, %s
  %top = call float @llvm.maxnum.f32(float %scaled, float %peak)
  %below = fsub contract float %scaled, %top
  ret float %below
}
