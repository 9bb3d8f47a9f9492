define <2 x float> @f(<2 x i32> inreg %a, <2 x i32> inreg %b) {
  %c = icmp eq <2 x i32> %b, splat (i32 5)
  %s = select <2 x i1> %c, <2 x i32> %a, <2 x i32> %b
  %x = bitcast <2 x i32> %s to <2 x float>
  %w1.0 = bitcast <2 x float> %x to <2 x i32>
  %w1.1 = xor <2 x i32> %w1.0, splat (i32 2147483648)
  %w1.2 = bitcast <2 x i32> %w1.1 to <2 x float>
  %w0.0 = fneg nsz <2 x float> %w1.2
  %r = fneg <2 x float> %w0.0
  ret <2 x float> %r
}
