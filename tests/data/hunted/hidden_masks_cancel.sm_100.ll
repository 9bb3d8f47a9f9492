define <3 x float> @f(<3 x float> %a) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = fneg <3 x float> %a
  %v1 = bitcast <3 x float> %v0 to <3 x i32>
  %v2 = xor <3 x i32> %v1, splat (i32 2147483648)
  %v3 = bitcast <3 x i32> %v2 to <3 x float>
  %v4 = fneg <3 x float> %v3
  ret <3 x float> %v4
}
