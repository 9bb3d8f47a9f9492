define <3 x double> @f(<3 x double> %a) {
  %v0 = call contract <3 x double> @llvm.copysign(<3 x double> %a, <3 x double> splat (double 0x0000000000000000))
  %v1 = call <3 x double> @llvm.minimum(<3 x double> %v0, <3 x double> splat (double 0x7FEFFFFFFFFFFFFF))
  %v2 = call <3 x double> @llvm.fabs(<3 x double> %v1)
  %v3 = fneg nsz <3 x double> %v2
  %v4 = bitcast <3 x double> %v3 to <3 x i64>
  %v5 = xor <3 x i64> %v4, splat (i64 9223372036854775808)
  %v6 = bitcast <3 x i64> %v5 to <3 x double>
  ret <3 x double> %v6
}
