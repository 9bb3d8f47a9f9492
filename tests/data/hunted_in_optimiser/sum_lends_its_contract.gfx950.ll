define float @f(float %a, float %b, float %c) {
  %v0 = fdiv ninf float 0x4008000000000000, %a
  %v1 = fmul ninf float %v0, %b
  %v2 = fneg nnan ninf float %v1
  %v3 = fadd contract float %v2, %c
  ret float %v3
}
