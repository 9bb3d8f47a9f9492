define <2 x half> @f(<2 x half> %a)  {
  %r = insertelement <2 x half> %a, half -0.0, i32 1
  %w2.0 = fcmp une <2 x half> %a, %a
  %w2.1 = select contract <2 x i1> %w2.0, <2 x half> %a, <2 x half> %a
  %w1.0 = fneg nnan ninf nsz <2 x half> %w2.1
  %w0.0 = call contract <2 x half> @llvm.copysign(<2 x half> %w1.0, <2 x half> %r)
  ret <2 x half> %w0.0
}
