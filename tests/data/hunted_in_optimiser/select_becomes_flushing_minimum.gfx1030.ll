define <2 x i32> @f(<2 x half> %a, <2 x half> %b, <2 x half> %c) "denormal-fp-math"="preserve-sign,ieee" {
  %v0 = fneg nnan ninf <2 x half> %a
  %v1 = fcmp ninf uge <2 x half> %v0, %b
  %v2 = select nnan ninf nsz <2 x i1> %v1, <2 x half> %b, <2 x half> %v0
  %v3 = fcmp nnan ninf uge <2 x half> %c, %v2
  %v4 = zext <2 x i1> %v3 to <2 x i32>
  ret <2 x i32> %v4
}
