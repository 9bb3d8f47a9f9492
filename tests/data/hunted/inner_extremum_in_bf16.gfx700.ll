define i16 @f(i16 %a, i16 %b) {
  %a.float = bitcast i16 %a to bfloat
  %b.float = bitcast i16 %b to bfloat
  %v0 = fneg bfloat %a.float
  %v1 = fneg nnan ninf nsz bfloat %v0
  %v2 = call bfloat @llvm.maxnum(bfloat 0xR3F7F, bfloat %v1)
  %v3 = fneg bfloat %v2
  %v4 = call bfloat @llvm.minnum(bfloat %b.float, bfloat %v3)
  %v5 = bitcast bfloat %v4 to i16
  ret i16 %v5
}
