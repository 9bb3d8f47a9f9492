define <2 x float> @f(<2 x float> %a, <2 x float> %b) "denormal-fp-math"="ieee,preserve-sign" {
  %v0 = fmul <2 x float> %a, %b
  %v1 = call nnan <2 x float> @llvm.minnum(<2 x float> %v0, <2 x float> splat (float 0x7FF0000000000000))
  %v2 = fadd <2 x float> %b, %v1
  %v3 = fneg <2 x float> %v2
  ret <2 x float> %v3
}
