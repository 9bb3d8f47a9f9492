define float @f(i16 %a) {
  %a.float = bitcast i16 %a to half
  %v0 = fpext half %a.float to double
  %v1 = fptrunc contract double %v0 to float
  %v2 = bitcast float %v1 to i32
  %v3 = or i32 %v2, 2147483648
  %v4 = bitcast i32 %v3 to float
  ret float %v4
}
