define half @f(half %a) "denormal-fp-math"="ieee,preserve-sign" {
  %v0 = call half @llvm.minimum(half %a, half 0xH7BFF)
  %v1 = fptoui half %v0 to i1
  %v2 = sitofp i1 %v1 to half
  %v3 = fdiv half %v2, 0xH7BFF
  %v4 = fmul half 0xH7C00, %v3
  ret half %v4
}
