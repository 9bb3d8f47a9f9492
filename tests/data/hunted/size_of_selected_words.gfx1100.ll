define <2 x float> @f(<2 x float> %a) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %w0.0 = bitcast <2 x float> %a to <2 x i32>
  %w0.1 = and <2 x i32> %w0.0, splat (i32 2147483647)
  %w0.2 = bitcast <2 x i32> %w0.1 to <2 x float>
  %w1.0 = fcmp oeq <2 x float> %w0.2, %w0.2
  %w1.1 = call <2 x i1> @llvm.is.fpclass(<2 x float> %w0.2, i32 60)
  %w1.2 = or <2 x i1> %w1.0, %w1.1
  %w1.3 = select <2 x i1> %w1.2, <2 x float> splat (float 0xC008000000000000), <2 x float> splat (float 0x4010000000000000)
  %i = bitcast <2 x float> %w1.3 to <2 x i32>
  %j = or <2 x i32> %i, splat (i32 -2147483648)
  %r = bitcast <2 x i32> %j to <2 x float>
  %w2.0 = call ninf <2 x float> @llvm.fabs(<2 x float> %r)
  ret <2 x float> %w2.0
}
