define float @f(float %a, float %b) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v0 = fsub nnan ninf float %a, %a
  %v1 = call contract float @llvm.copysign(float %v0, float %v0)
  %v2 = call nnan ninf float @llvm.minimumnum(float 0x4010000000000000, float %v1)
  %v3 = fsub contract float %b, %v2
  ret float %v3
}
