define double @f(half %a) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = bitcast half %a to i16
  %v1 = or i16 %v0, 32768
  %v2 = bitcast i16 %v1 to half
  %v3 = fneg ninf half %v2
  %v4 = fpext half %v3 to double
  ret double %v4
}
