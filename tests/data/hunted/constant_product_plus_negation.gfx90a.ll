define half @f(half %a, half %b) {
  %v0 = call half @llvm.copysign(half %a, half 0xH8000)
  %v1 = call half @llvm.fma(half 0xH3C00, half 0xH0000, half %v0)
  %v2 = call half @llvm.maximumnum(half %v1, half %b)
  %v3 = call half @llvm.fabs(half %v2)
  %v4 = fneg half %v3
  ret half %v4
}
