define double @f(float %a) {
  %v0 = fneg float %a
  %v1 = call float @llvm.fabs(float %v0)
  %v2 = fpext float %v1 to double
  %v3 = call contract double @llvm.canonicalize(double %v2)
  ret double %v3
}
