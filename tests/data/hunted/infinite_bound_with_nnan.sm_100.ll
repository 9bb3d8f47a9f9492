define <2 x double> @f(<2 x double> %a) {
  %v0 = fcmp uge <2 x double> %a, splat (double 0x7FF0000000000000)
  %v1 = select nnan nsz <2 x i1> %v0, <2 x double> splat (double 0x7FF0000000000000), <2 x double> %a
  %v2 = fcmp ogt <2 x double> %v1, %v1
  %v3 = select <2 x i1> %v2, <2 x double> %v1, <2 x double> %v1
  ret <2 x double> %v3
}
