define <2 x float> @f(<2 x half> %a, <2 x half> %b, <2 x float> %c) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = call nsz <2 x half> @llvm.rint(<2 x half> %a)
  %v1 = call nnan ninf nsz <2 x half> @llvm.maxnum(<2 x half> %b, <2 x half> %v0)
  %v2 = fmul <2 x half> %v1, splat (half 0xH7C00)
  %v3 = fpext nnan <2 x half> %v2 to <2 x float>
  %v4 = fadd nnan <2 x float> %v3, %c
  ret <2 x float> %v4
}
