define float @f(float %a, float %b, float %c) {
  %v0 = fcmp oge float %a, %b
  %v1 = select i1 %v0, float %a, float %b
  %v2 = fneg float %v1
  %v3 = fcmp ult float %v2, %c
  %v4 = select i1 %v3, float %v2, float 0x4010000000000000
  ret float %v4
}
