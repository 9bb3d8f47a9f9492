define half @f(half %a, half %b, half %c) {
  %v0 = call nsz half @llvm.maxnum(half %a, half %b)
  %v1 = fneg half %v0
  %v2 = call nsz half @llvm.minnum(half %c, half %v1)
  ret half %v2
}
