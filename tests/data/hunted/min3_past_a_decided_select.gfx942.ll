define float @f(float %a, float %b) {
  %v0 = fcmp oge float 0xC000000000000000, %a
  %v1 = select i1 %v0, float %a, float 0xC000000000000000
  %v2 = fcmp olt float %v1, %v1
  %v3 = select i1 %v2, float 0x3FF0000000000000, float %v1
  %v4 = call float @llvm.minimumnum(float %v3, float %b)
  ret float %v4
}
