define float @f(bfloat %a) "denormal-fp-math"="dynamic,dynamic" {
  %w = fpext bfloat %a to float
  %b = bitcast float %w to i32
  %s = or i32 %b, 2147483648
  %n = bitcast i32 %s to float
  %z = fadd float 0.0, %n
  %r = call float @llvm.maximumnum(float %w, float %z)
  ret float %r
}
