define <2 x half> @f(<2 x half> %a, <2 x half> %b, <2 x half> %c) {
  %v0 = fadd <2 x half> splat (half 0xH3C00), %a
  %v1 = call <2 x half> @llvm.minimum(<2 x half> %b, <2 x half> %v0)
  %v2 = fcmp uge <2 x half> %v1, splat (half 0xH7BFF)
  %v3 = fcmp ule <2 x half> %v1, splat (half 0xH7BFF)
  %v4 = and <2 x i1> %v2, %v3
  %v5 = select <2 x i1> %v4, <2 x half> splat (half 0xH7BFF), <2 x half> %c
  ret <2 x half> %v5
}
