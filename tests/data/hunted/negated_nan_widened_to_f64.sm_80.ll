define <2 x double> @f(<2 x bfloat> %a) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = fneg <2 x bfloat> %a
  %v1 = fpext <2 x bfloat> %v0 to <2 x double>
  ret <2 x double> %v1
}
