define i32 @f(half %a) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v0 = fneg nnan ninf nsz half %a
  %v1 = fmul nsz half 0xH8000, %v0
  %v2 = fadd nsz half %v1, %v0
  %v3 = call i1 @llvm.is.fpclass(half %v2, i32 144)
  %v4 = zext i1 %v3 to i32
  ret i32 %v4
}
