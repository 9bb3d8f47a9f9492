define float @f(float %a, float %b, float %c) {
  %m = call float @llvm.minnum(float %a, float %c)
  %w0.0 = fcmp nnan ninf ogt float %m, %c
  %w0.1 = select nsz i1 %w0.0, float %c, float %m
  %r = call float @llvm.minnum(float %b, float %w0.1)
  ret float %r
}
