define <2 x half> @f(<2 x half> %a, <2 x half> %b) {
  %v0 = call <2 x half> @llvm.fma(<2 x half> %a, <2 x half> %a, <2 x half> %a)
  %v1 = fcmp ueq <2 x half> %v0, splat (half 0xH7E00)
  %v2 = select <2 x i1> %v1, <2 x half> splat (half 0xH2E66), <2 x half> %v0
  %v3 = fcmp one <2 x half> %b, %v2
  %v4 = select <2 x i1> %v3, <2 x half> splat (half 0xH8400), <2 x half> %v2
  ret <2 x half> %v4
}
