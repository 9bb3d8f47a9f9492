define <2 x half> @f(<2 x half> %a, <2 x half> %b, <2 x half> %c) {
  %v0 = fadd <2 x half> %b, %a
  %v1 = fneg <2 x half> %v0
  %v2 = fmul <2 x half> splat (half 0xH7E00), %v1
  %v3 = call <2 x half> @llvm.maximumnum(<2 x half> %v2, <2 x half> %c)
  %v4 = fcmp ogt <2 x half> splat (half 0xH0000), %v3
  %v5 = select <2 x i1> %v4, <2 x half> %v3, <2 x half> splat (half 0xH0000)
  ret <2 x half> %v5
}
