define <2 x bfloat> @f(<2 x float> %a) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = fptrunc <2 x float> %a to <2 x bfloat>
  %v1 = call <2 x bfloat> @llvm.maximum(<2 x bfloat> %v0, <2 x bfloat> %v0)
  %v2 = fneg <2 x bfloat> %v1
  ret <2 x bfloat> %v2
}
