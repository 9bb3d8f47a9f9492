define <2 x half> @f(<2 x float> %a) "denormal-fp-math"="ieee,preserve-sign" {
  %d0a = fcmp nnan uno <2 x float> %a, %a
  %d0 = select <2 x i1> %d0a, <2 x float> splat (float 0x7FF8000000000000), <2 x float> %a
    %r = fptrunc <2 x float> %d0 to <2 x half>
  ret <2 x half> %r
}
