define <2 x float> @f(<2 x float> %a, <2 x float> %b, <2 x float> %c) {
  %v0 = call <2 x float> @llvm.minnum(<2 x float> %b, <2 x float> %a)
  %v1 = fcmp ult <2 x float> %c, %v0
  %v2 = select nnan nsz <2 x i1> %v1, <2 x float> %c, <2 x float> %v0
  ret <2 x float> %v2
}
