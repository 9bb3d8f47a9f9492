define float @f(bfloat %a, float %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v0 = call contract bfloat @llvm.fabs(bfloat %a)
  %v1 = fpext nnan ninf bfloat %v0 to float
  %v2 = call nnan ninf nsz float @llvm.fabs(float %v1)
  %v3 = fcmp nnan ninf nsz ole float %b, %v2
  %v4 = select nsz i1 %v3, float %b, float %v1
  ret float %v4
}
