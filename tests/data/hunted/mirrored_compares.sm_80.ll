define i32 @f(double %a, double %b) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %below = fcmp olt double %a, 2.0
  %above = fcmp ogt double %b, 2.0
  %both = and i1 %below, %above
  %r = zext i1 %both to i32
  ret i32 %r
}
