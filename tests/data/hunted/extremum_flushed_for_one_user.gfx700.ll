define i32 @f(i16 %a, i16 %b, i16 %c) "denormal-fp-math"="preserve-sign,ieee" {
  %a.float = bitcast i16 %a to half
  %b.float = bitcast i16 %b to half
  %c.float = bitcast i16 %c to half
  %v0 = call half @llvm.maxnum(half %b.float, half %a.float)
  %v1 = fcmp ogt half %v0, %c.float
  %v2 = select i1 %v1, half %c.float, half %v0
  %v3 = fcmp ole half %v2, %a.float
  %v4 = zext i1 %v3 to i32
  ret i32 %v4
}
