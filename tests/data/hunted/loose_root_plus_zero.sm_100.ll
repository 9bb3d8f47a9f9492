define float @f(float %a, i32 %b) {
  %v0 = call nnan ninf nsz float @llvm.sqrt(float %a)
  %v1 = call float @llvm.ldexp(float %v0, i32 %b)
  %v2 = call float @llvm.ceil(float %v1)
  %v3 = fadd nsz float %v2, %v1
  %v4 = fadd nnan float %v3, 0x0000000000000000
  ret float %v4
}
