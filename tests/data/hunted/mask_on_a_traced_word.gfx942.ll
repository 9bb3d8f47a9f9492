define <2 x float> @f(<2 x float> %a, ptr addrspace(1) align 32 %cells, i32 %any) {
  %e0here = getelementptr i8, ptr addrspace(1) %cells, i32 0
  %e0spare = getelementptr i8, ptr addrspace(1) %e0here, i32 32
  store <2 x float> %a, ptr addrspace(1) %e0here
  %e0a = load <2 x i32>, ptr addrspace(1) %e0here
  %e0 = bitcast <2 x i32> %e0a to <2 x float>
  %i = bitcast <2 x float> %e0 to <2 x i32>
  %j = or <2 x i32> %i, splat (i32 -2147483648)
  %r = bitcast <2 x i32> %j to <2 x float>
  ret <2 x float> %r
}
