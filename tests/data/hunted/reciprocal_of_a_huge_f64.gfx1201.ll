define double @f(double %a, double %b, double %c) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v0 = fdiv double %a, %a
  %v1 = fmul double %b, %v0
  %v2 = fmul double %c, %v1
  %v3 = fcmp oge double %v2, 0x8000000000000000
  %v4 = select i1 %v3, double 0x8000000000000000, double %v2
  ret double %v4
}
