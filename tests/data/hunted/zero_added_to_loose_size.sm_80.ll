define bfloat @f(bfloat %c) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v3 = call nsz bfloat @llvm.fabs.bf16(bfloat %c)
  %v4 = fadd nnan ninf bfloat %v3, 0xR0000
  ret bfloat %v4
}
