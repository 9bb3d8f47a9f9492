; The square roots of eight f16 values, correctly rounded.
define <8 x half> @roots(<8 x half> %x) {
  %r = call <8 x half> @llvm.sqrt.v8f16(<8 x half> %x)
  ret <8 x half> %r
}
