define float @f(half %a)  {
  %w = fpext half %a to float
  %d1 = freeze float %w
  %d2 = fmul float %w, 0x3FF0000000000000
  %d0a = fsub nnan float %d1, %d2
  %d0 = fsub float %w, %d0a
  %r = call float @llvm.exp2(float %d0)
  ret float %r
}
