define half @f(half %a) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %v0 = fcmp nnan ninf nsz ult half 0xH0000, %a
  %v1 = select nnan ninf nsz i1 %v0, half %a, half 0xH0000
  ret half %v1
}
