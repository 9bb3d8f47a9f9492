define <2 x half> @f(<2 x half> %a, ptr addrspace(1) align 32 %cells, i32 %any)  {
%e0here = getelementptr i8, ptr addrspace(1) %cells, i32 0
%e0spare = getelementptr i8, ptr addrspace(1) %e0here, i32 32
store i8 1, ptr addrspace(1) %e0here
%e0a = load i8, ptr addrspace(1) %e0here
%e0c = icmp eq i8 %e0a, 1
%e0 = select i1 %e0c, half -0.0, half 0xH4000
%e1here = getelementptr i8, ptr addrspace(1) %cells, i32 64
%e1spare = getelementptr i8, ptr addrspace(1) %e1here, i32 32
%e1c = icmp ne i32 %any, 77
%e1 = select i1 %e1c, <2 x half> %a, <2 x half> poison
  %r = insertelement <2 x half> %e1, half %e0, i32 1
  ret <2 x half> %r
}
