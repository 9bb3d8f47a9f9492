define float @f(float %a) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v0 = fneg float %a
  %v1 = fcmp uge float %v0, 0x3810000000000000
  %v2 = fneg float %v0
  %v3 = select i1 %v1, float 0x3810000000000000, float %v2
  ret float %v3
}
