define <3 x i16> @f(<3 x float> %a, <3 x float> %b) "denormal-fp-math"="ieee,preserve-sign" {
  %v0 = call <3 x float> @llvm.fabs(<3 x float> %a)
  %v1 = call <3 x float> @llvm.fabs(<3 x float> %v0)
  %v2 = call <3 x float> @llvm.minnum(<3 x float> %v0, <3 x float> %v1)
  %v3 = call <3 x float> @llvm.copysign(<3 x float> %v2, <3 x float> %b)
  %v4 = fptrunc <3 x float> %v3 to <3 x half>
  %v5 = bitcast <3 x half> %v4 to <3 x i16>
  ret <3 x i16> %v5
}
