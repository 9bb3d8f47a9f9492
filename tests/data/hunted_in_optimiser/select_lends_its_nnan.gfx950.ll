define <2 x half> @f(<2 x half> %a, <2 x half> %b) {
  %v0 = fcmp oge <2 x half> %a, splat (half 0xH8000)
  %v1 = select nnan ninf nsz <2 x i1> %v0, <2 x half> %a, <2 x half> splat (half 0xH8000)
  %v2 = fcmp ninf uge <2 x half> %b, %v1
  %v3 = fcmp nnan ninf ueq <2 x half> %v1, splat (half 0xH8000)
  %v4 = and <2 x i1> %v2, %v3
  %v5 = select nnan <2 x i1> %v4, <2 x half> %b, <2 x half> splat (half 0xHC000)
  ret <2 x half> %v5
}
