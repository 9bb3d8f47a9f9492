define float @f(float %a) {
  %v0 = fneg float %a
  %v1 = call float @llvm.maximumnum.f32(float %v0, float -1.0)
  %v2 = fcmp nnan ult float %v1, 0.0
  %v3 = fneg float %v1
  %v4 = select nsz i1 %v2, float %v3, float -0.0
  ret float %v4
}
