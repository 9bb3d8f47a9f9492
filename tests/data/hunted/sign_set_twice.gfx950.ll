define <2 x float> @f(<2 x float> %a) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %i = bitcast <2 x float> %a to <2 x i32>
  %j = or <2 x i32> %i, splat (i32 -2147483648)
  %r = bitcast <2 x i32> %j to <2 x float>
  %w2.0 = bitcast <2 x float> %r to <2 x i32>
  %w2.1 = or <2 x i32> %w2.0, splat (i32 2147483648)
  %w2.2 = bitcast <2 x i32> %w2.1 to <2 x float>
  %w0.0 = call <2 x float> @llvm.minimum(<2 x float> %w2.2, <2 x float> %r)
  ret <2 x float> %w0.0
}
