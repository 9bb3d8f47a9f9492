define double @f(float %a, ptr %b) {
  %n = fneg float %a
  %w = fpext float %n to double
  %w0.0 = fneg double %w
  store double %w0.0, ptr %b
  %r = fneg double %w
  %w1.0 = call double @llvm.fabs(double %r)
  ret double %w1.0
}
