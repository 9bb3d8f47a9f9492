define half @f(half %a) "denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee" {
  %v0 = fpext half %a to float
  %v1 = fcmp oeq float 0x4090000000000000, %v0
  %v2 = select i1 %v1, float 0x4090000000000000, float %v0
  %v3 = fptrunc float %v2 to half
  ret half %v3
}
