define <4 x float> @f(<4 x float> %a, <4 x float> %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = fdiv <4 x float> splat (float 0xBFB99999A0000000), %a
  %v1 = call <4 x float> @llvm.canonicalize(<4 x float> %v0)
  %v2 = call <4 x float> @llvm.maximum(<4 x float> %b, <4 x float> %v1)
  ret <4 x float> %v2
}
