define half @f(half %a) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v0 = fcmp contract olt half %a, 0xH3C00
  %v1 = fneg half %a
  %v2 = select nnan ninf nsz i1 %v0, half %v1, half 0xH3C00
  %v3 = call nnan half @llvm.copysign(half %v2, half %a)
  ret half %v3
}
