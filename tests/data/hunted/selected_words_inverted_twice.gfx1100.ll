define <2 x float> @f(<2 x i32> %a, <2 x i32> %b, ptr addrspace(1) align 32 %cells, i32 %any) {
  %c = icmp eq <2 x i32> %b, splat (i32 5)
  %s = select <2 x i1> %c, <2 x i32> %a, <2 x i32> %b
  %x = bitcast <2 x i32> %s to <2 x float>
  %e0here = getelementptr i8, ptr addrspace(1) %cells, i32 0
  %e0spare = getelementptr i8, ptr addrspace(1) %e0here, i32 32
  %e0a = bitcast <2 x float> %x to <2 x i32>
  %e0b = xor <2 x i32> %e0a, splat (i32 -1)
  %e0c = xor <2 x i32> %e0b, splat (i32 -1)
  %e0 = bitcast <2 x i32> %e0c to <2 x float>
  %d0a = insertvalue [1 x <2 x float>] poison, <2 x float> %e0, 0
  %d0 = extractvalue [1 x <2 x float>] %d0a, 0
  %r = fneg <2 x float> %d0
  ret <2 x float> %r
}
