define half @f(float %a) {
  %v0 = fmul float %a, %a
  %v1 = fptrunc float %v0 to half
  %v2 = bitcast half %v1 to i16
  %v3 = xor i16 %v2, 32768
  %v4 = bitcast i16 %v3 to half
  ret half %v4
}
