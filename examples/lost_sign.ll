; A product narrowed to f16. On gfx942, LLVM 22 computes it as a*b + 0, which turns -0 into +0.
define half @scale(float %a, float %b) {
  %product = fmul float %a, %b
  %narrow = fptrunc float %product to half
  ret half %narrow
}
