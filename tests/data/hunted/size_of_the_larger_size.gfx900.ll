define float @f(float %a, float %b) {
  %s = call float @llvm.fabs(float %a)
  %t = call float @llvm.fabs(float %b)
  %m = call float @llvm.maxnum(float %s, float %t)
  %r = call float @llvm.fabs(float %m)
  ret float %r
}
