define double @f(float %a) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = call contract float @llvm.fmuladd(float %a, float %a, float 0xB810000000000000)
  %v1 = fpext nnan ninf float %v0 to double
  %v2 = fadd nnan double %v1, 0x0000000000000000
  ret double %v2
}
