define <2 x float> @f(<2 x float> %a, <2 x float> %b, <2 x float> %c) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = call <2 x float> @llvm.fabs(<2 x float> %a)
  %v1 = call <2 x float> @llvm.minnum(<2 x float> %b, <2 x float> %v0)
  %v2 = fdiv <2 x float> %c, %v1
  %v3 = call <2 x float> @llvm.copysign(<2 x float> %v2, <2 x float> splat (float 0xFFF8000000000000))
  ret <2 x float> %v3
}
