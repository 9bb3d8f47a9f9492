define <2 x half> @f(<2 x half> %a, <2 x half> %b, <2 x half> %c) {
  %v0 = fcmp one <2 x half> %a, %b
  %v1 = select <2 x i1> %v0, <2 x half> %c, <2 x half> %b
  %v2 = fcmp une <2 x half> %b, %v1
  %v3 = select <2 x i1> %v2, <2 x half> splat (half 0xHBC00), <2 x half> %c
  %v4 = fcmp one <2 x half> splat (half 0xH2E66), %v3
  %v5 = select <2 x i1> %v4, <2 x half> splat (half 0xH8000), <2 x half> splat (half 0xH2E66)
  ret <2 x half> %v5
}
