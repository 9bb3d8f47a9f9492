define <2 x float> @f(<2 x float> %a, <2 x float> %b) {
  %v0 = call <2 x float> @llvm.maximum(<2 x float> %a, <2 x float> splat (float 0xFFF8000000000000))
  %v1 = call <2 x float> @llvm.copysign(<2 x float> %b, <2 x float> %v0)
  %v2 = fneg <2 x float> %v1
  ret <2 x float> %v2
}
