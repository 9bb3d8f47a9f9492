; The same fold where the sign of a zero does not matter.
define half @src(half %x) {
  %r = fadd nsz half %x, 0.0
  ret half %r
}

define half @tgt(half %x) {
  ret half %x
}
