define double @f(float %a, ptr %b) {
  %n = fneg float %a
  %w0.0 = bitcast float %n to i32
  %w0.1 = or i32 %w0.0, 2147483648
  %w0.2 = bitcast i32 %w0.1 to float
  %w = fpext float %w0.2 to double
  store double %w, ptr %b
  %r = fneg double %w
  ret double %r
}
