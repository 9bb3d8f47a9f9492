define bfloat @f(bfloat %a) {
  %s = call bfloat @llvm.fabs(bfloat %a)
  %m = call bfloat @llvm.maximum(bfloat %s, bfloat 2.0)
  %t = call bfloat @llvm.fabs(bfloat %m)
  %r = fneg bfloat %t
  ret bfloat %r
}
