; Device functions with loops, memory, calls and aggregates, for testing `check`.
@table = internal addrspace(4) constant [4 x float] [float 1.0, float 2.5, float -3.0, float 0.125]
%pair = type { i8, float }

define float @lookup(i32 %i) {
  %j = and i32 %i, 3
  %p = getelementptr [4 x float], ptr addrspace(4) @table, i32 0, i32 %j
  %v = load float, ptr addrspace(4) %p
  ret float %v
}

define float @horner(float %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%n, %loop]
  %s = phi float [1.0, %entry], [%t, %loop]
  %m = fmul float %s, %x
  %t = fadd float %m, 0.5
  %n = add nuw nsw i32 %i, 1
  %c = icmp ult i32 %n, 100
  br i1 %c, label %loop, label %done
done:
  ret float %t
}

define float @power(float %x, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%n, %loop]
  %s = phi float [1.0, %entry], [%t, %loop]
  %t = fmul float %s, %x
  %n = add nuw nsw i32 %i, 1
  %c = icmp slt i32 %n, %k
  br i1 %c, label %loop, label %done
done:
  ret float %t
}

define half @switched(i32 %k, half %a, half %b) {
  switch i32 %k, label %other [ i32 0, label %add
    i32 5, label %div
    i32 7, label %add ]
add:
  %s = fadd half %a, %b
  br label %done
div:
  %d = fdiv half %a, %b
  br label %done
other:
  br label %done
done:
  %r = phi half [%s, %add], [%d, %div], [%a, %other]
  ret half %r
}

define void @copy(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %v = load <4 x half>, ptr addrspace(1) %in
  %w = fmul <4 x half> %v, %v
  store <4 x half> %w, ptr addrspace(1) %out
  ret void
}

define void @indexed(ptr %out, ptr %in, i32 %i) {
  %p = getelementptr float, ptr %in, i32 %i
  %v = load float, ptr %p
  %w = fadd float %v, 1.0
  store float %w, ptr %out
  ret void
}

define float @stack(float %a, float %b, i32 %i) {
  %s = alloca [2 x float], addrspace(5)
  store float %a, ptr addrspace(5) %s
  %q = getelementptr float, ptr addrspace(5) %s, i32 1
  store float %b, ptr addrspace(5) %q
  %j = and i32 %i, 1
  %p = getelementptr float, ptr addrspace(5) %s, i32 %j
  %v = load volatile float, ptr addrspace(5) %p
  ret float %v
}

define internal float @twice(float %a) noinline {
  %r = fadd float %a, %a
  ret float %r
}

define float @calls(float %a, float %b) {
  %t = call float @twice(float %a)
  %u = call float @twice(float %b)
  %r = fsub float %t, %u
  ret float %r
}

define signext i8 @narrow(i8 signext %a, i16 zeroext %b, i1 %c) {
  %t = trunc i16 %b to i8
  %s = add i8 %a, %t
  %r = select i1 %c, i8 %s, i8 %a
  ret i8 %r
}

define zeroext i1 @less(half %a, half %b) {
  %r = fcmp olt half %a, %b
  ret i1 %r
}

define %pair @structs(%pair %p) {
  %f = extractvalue %pair %p, 1
  %g = fmul float %f, 3.0
  %r = insertvalue %pair %p, float %g, 1
  ret %pair %r
}

define i128 @wide(i128 %a, i128 %b) {
  %r = mul i128 %a, %b
  ret i128 %r
}

define <3 x half> @three(<3 x half> %a, <8 x half> %b, i32 %i) {
  %e = extractelement <8 x half> %b, i32 %i
  %r = insertelement <3 x half> %a, half %e, i32 1
  ret <3 x half> %r
}

define float @fast(float %a, float %b, float %c) {
  %d = fdiv fast float %a, %b
  %s = call fast float @llvm.sqrt.f32(float %d)
  %r = fadd fast float %s, %c
  ret float %r
}

define float @loose(float %a, float %b) {
  %d = fdiv float %a, %b, !fpmath !0
  ret float %d
}

define i32 @atomic(ptr addrspace(1) %p, i32 %v) {
  %r = atomicrmw add ptr addrspace(1) %p, i32 %v monotonic
  ret i32 %r
}

define float @reduce(<4 x float> %v) {
  %r = call float @llvm.vector.reduce.fadd.v4f32(float -0.0, <4 x float> %v)
  ret float %r
}

define <2 x half> @partly(half %a) {
  %r = insertelement <2 x half> undef, half %a, i32 0
  ret <2 x half> %r
}

define <4 x i1> @mask(<4 x float> %a, <4 x i1> %m) {
  %c = fcmp ogt <4 x float> %a, zeroinitializer
  %r = and <4 x i1> %c, %m
  ret <4 x i1> %r
}
!0 = !{float 2.5}

@scale = addrspace(4) externally_initialized global float 0.0
@total = addrspace(1) global float 0.0

define void @variables(float %a) {
  %s = load float, ptr addrspace(4) @scale
  %t = load float, ptr addrspace(1) @total
  %m = fmul float %a, %s
  %r = fsub float %t, %m
  store float %r, ptr addrspace(1) @total
  ret void
}
