define float @f(float %a, float %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %w1.0 = bitcast float %a to i32
  %w1.1 = or i32 %w1.0, 2147483648
  %w1.2 = bitcast i32 %w1.1 to float
  %c = fcmp one float %w1.2, 3.0
  %w0.0 = bitcast float 3.0 to i32
  %w0.1 = xor i32 %w0.0, 2147483648
  %w0.2 = bitcast i32 %w0.1 to float
  %r = select i1 %c, float %b, float %w0.2
  ret float %r
}
