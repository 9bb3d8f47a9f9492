define float @f(float %a) {
  %w0.0 = call ninf float @llvm.minimumnum(float %a, float %a)
  %l = call float @llvm.floor(float %w0.0)
  %s = fsub float %a, %l
  %m = call float @llvm.minnum(float %s, float 0x3FEFFFFFE0000000)
  %n = fcmp uno float %a, 0.0
  %r = select i1 %n, float %a, float %m
  ret float %r
}
