define float @f(bfloat %a) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v0 = fpext bfloat %a to float
  %v1 = fcmp ogt float %v0, 0x0000000000000000
  %v2 = select i1 %v1, float %v0, float 0x0000000000000000
  ret float %v2
}
