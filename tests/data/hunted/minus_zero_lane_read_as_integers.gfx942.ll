define <2 x half> @f(<2 x half> %a)  {
  %r = insertelement <2 x half> %a, half -0.0, i32 1
%w0.0 = bitcast <2 x half> %r to <2 x i16>
%w0.1 = xor <2 x i16> %w0.0, splat (i16 32768)
%w0.2 = bitcast <2 x i16> %w0.1 to <2 x half>
  ret <2 x half> %w0.2
}
