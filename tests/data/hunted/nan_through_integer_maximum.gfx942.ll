define half @f(<2 x half> %a, <2 x half> %b, half %c) {
  %n = call <2 x half> @llvm.fabs.v2f16(<2 x half> %a)
  %m = call <2 x half> @llvm.maximum.v2f16(<2 x half> %n, <2 x half> %b)
  %x = extractelement <2 x half> %m, i32 0
  %y = extractelement <2 x half> %m, i32 1
  %r = call half @llvm.maximumnum.f16(half %c, half %x)
  %s = call half @llvm.maximumnum.f16(half %r, half %y)
  ret half %s
}
