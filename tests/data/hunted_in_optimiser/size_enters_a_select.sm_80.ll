define <2 x double> @f(<2 x float> %a) {
  %v0 = fcmp ule <2 x float> %a, splat (float 0xBFF0000000000000)
  %v1 = fneg <2 x float> %a
  %v2 = select <2 x i1> %v0, <2 x float> %v1, <2 x float> splat (float 0xBFF0000000000000)
  %v3 = fpext <2 x float> %v2 to <2 x double>
  %v4 = call <2 x double> @llvm.fabs(<2 x double> %v3)
  ret <2 x double> %v4
}
