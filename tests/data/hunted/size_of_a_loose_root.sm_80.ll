define float @f(float %a, float %b, float %c) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v0 = fmul nsz float %b, %a
  %v1 = call nnan nsz float @llvm.sqrt(float %v0)
  %v2 = call float @llvm.fabs(float %v1)
  %v3 = fsub nnan float %c, %v2
  ret float %v3
}
