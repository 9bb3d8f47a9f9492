define bfloat @f(bfloat %a, bfloat %b) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v0 = fcmp olt bfloat %a, 0xRBF80
  %v1 = select i1 %v0, bfloat 0xRBF80, bfloat 0xR8001
  %v2 = fdiv bfloat %v1, 0xR0080
  %v3 = fsub bfloat %v2, %b
  %v4 = fadd bfloat %v3, %b
  ret bfloat %v4
}
