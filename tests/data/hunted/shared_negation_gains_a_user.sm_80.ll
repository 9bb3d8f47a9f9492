define float @f(float %a, float %b) {
  %d0a = fneg float %a
  %d0 = fmul float %d0a, 0xBFF0000000000000
  %c = fcmp uno float %d0, %b
  %i = bitcast float %a to i32
  %j = xor i32 %i, -2147483648
  %n = bitcast i32 %j to float
  %d1a = insertvalue [1 x float] poison, float %n, 0
  %d1 = extractvalue [1 x float] %d1a, 0
  %d2 = freeze float 0.5
  %r = select i1 %c, float %d1, float %d2
  ret float %r
}
