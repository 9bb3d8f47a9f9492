define <3 x float> @f(<3 x bfloat> %a) {
  %v0 = fpext <3 x bfloat> %a to <3 x double>
  %v1 = fptrunc <3 x double> %v0 to <3 x float>
  %v2 = call <3 x float> @llvm.maximumnum(<3 x float> splat (float 0x3FF0000000000000), <3 x float> %v1)
  %v3 = call <3 x float> @llvm.floor(<3 x float> %v2)
  ret <3 x float> %v3
}
