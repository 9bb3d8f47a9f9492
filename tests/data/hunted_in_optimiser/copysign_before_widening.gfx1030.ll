define <3 x float> @f(<3 x half> %a) "denormal-fp-math"="dynamic,dynamic" {
  %v0 = fcmp une <3 x half> %a, %a
  %v1 = select <3 x i1> %v0, <3 x half> %a, <3 x half> splat (half 0xH6400)
  %v2 = call <3 x half> @llvm.fma(<3 x half> %v1, <3 x half> splat (half 0xH3BFF), <3 x half> splat (half 0xH4200))
  %v3 = fpext <3 x half> %v2 to <3 x float>
  %v4 = call <3 x float> @llvm.copysign(<3 x float> %v3, <3 x float> splat (float 0x7FF0000000000000))
  ret <3 x float> %v4
}
