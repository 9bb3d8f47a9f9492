; pow on f32 for AMD where ocml is not installed: LLVM's own is NaN for every negative base.
; It is 2^(y log2 |x|) in f64, from exact operations only, with C's special cases.

define float @__ocml_pow_f32(float %x.narrow, float %y.narrow) {
  %x = fpext float %x.narrow to double
  %y = fpext float %y.narrow to double
  %size = call double @llvm.fabs.f64(double %x)

  ; |x| = 2^e m, with m between the square roots of 1/2 and 2.
  %bits = bitcast double %size to i64
  %offset = sub i64 %bits, u0x3FE6A09E00000000
  %e.wide = ashr i64 %offset, 52
  %e.bits = shl i64 %e.wide, 52
  %m.bits = sub i64 %bits, %e.bits
  %m = bitcast i64 %m.bits to double
  %e.narrow = trunc i64 %e.wide to i32
  %e = sitofp i32 %e.narrow to double

  ; log2 m = (2 / ln 2) (s + s^3/3 + s^5/5 + ...), where s = (m - 1) / (m + 1).
  %below = fadd double %m, -1.0
  %above = fadd double %m, 1.0
  %s = fdiv double %below, %above
  %s2 = fmul double %s, %s
  %log6 = call double @llvm.fma.f64(double 1.9235933878519512e-01, double %s2, double 2.2195308321368667e-01)
  %log5 = call double @llvm.fma.f64(double %log6, double %s2, double 2.6230818925253879e-01)
  %log4 = call double @llvm.fma.f64(double %log5, double %s2, double 3.2059889797532520e-01)
  %log3 = call double @llvm.fma.f64(double %log4, double %s2, double 4.1219858311113239e-01)
  %log2 = call double @llvm.fma.f64(double %log3, double %s2, double 5.7707801635558531e-01)
  %log1 = call double @llvm.fma.f64(double %log2, double %s2, double 9.6179669392597555e-01)
  %log0 = call double @llvm.fma.f64(double %log1, double %s2, double 2.8853900817779268e+00)
  %log.finite = call double @llvm.fma.f64(double %log0, double %s, double %e)
  %is.finite = fcmp olt double %size, 0x7FF0000000000000
  %log.nonzero = select i1 %is.finite, double %log.finite, double %size
  %is.zero = fcmp oeq double %x, 0.0
  %log = select i1 %is.zero, double 0xFFF0000000000000, double %log.nonzero

  ; Past 200 either way, f32 has overflowed or is zero.
  %power.any = fmul double %y, %log
  %power.low = call double @llvm.minnum.f64(double %power.any, double 200.0)
  %power = call double @llvm.maxnum.f64(double %power.low, double -200.0)
  %whole = call double @llvm.rint.f64(double %power)
  %fraction = fsub double %power, %whole

  ; 2^f = the sum of (f ln 2)^k / k!
  %exp9 = call double @llvm.fma.f64(double 7.0549116208011234e-09, double %fraction, double 1.0178086009239700e-07)
  %exp8 = call double @llvm.fma.f64(double %exp9, double %fraction, double 1.3215486790144310e-06)
  %exp7 = call double @llvm.fma.f64(double %exp8, double %fraction, double 1.5252733804059841e-05)
  %exp6 = call double @llvm.fma.f64(double %exp7, double %fraction, double 1.5403530393381609e-04)
  %exp5 = call double @llvm.fma.f64(double %exp6, double %fraction, double 1.3333558146428443e-03)
  %exp4 = call double @llvm.fma.f64(double %exp5, double %fraction, double 9.6181291076284769e-03)
  %exp3 = call double @llvm.fma.f64(double %exp4, double %fraction, double 5.5504108664821583e-02)
  %exp2 = call double @llvm.fma.f64(double %exp3, double %fraction, double 2.4022650695910072e-01)
  %exp1 = call double @llvm.fma.f64(double %exp2, double %fraction, double 6.9314718055994529e-01)
  %exp0 = call double @llvm.fma.f64(double %exp1, double %fraction, double 1.0000000000000000e+00)
  %exponent = fptosi double %whole to i32
  %magnitude.wide = call double @llvm.ldexp.f64.i32(double %exp0, i32 %exponent)
  %magnitude = fptrunc double %magnitude.wide to float

  ; An odd y keeps the sign of x, and a finite negative x has no fractional power.
  %y.whole = call double @llvm.trunc.f64(double %y)
  %is.integer = fcmp oeq double %y, %y.whole
  %half = fmul double %y, 0.5
  %half.whole = call double @llvm.trunc.f64(double %half)
  %is.not.even = fcmp one double %half, %half.whole
  %is.odd = and i1 %is.integer, %is.not.even
  %with.sign = call float @llvm.copysign.f32(float %magnitude, float %x.narrow)
  %signed = select i1 %is.odd, float %with.sign, float %magnitude
  %is.negative = fcmp olt double %x, 0.0
  %is.finite.negative = and i1 %is.negative, %is.finite
  %is.fractional = xor i1 %is.integer, true
  %is.invalid = and i1 %is.finite.negative, %is.fractional
  %has.nan = fcmp uno double %x, %y
  %is.nan = or i1 %is.invalid, %has.nan
  %usual = select i1 %is.nan, float 0x7FF8000000000000, float %signed

  ; x^0 and 1^y are 1 even for a NaN, and so is (-1)^infinity.
  %y.is.zero = fcmp oeq double %y, 0.0
  %x.is.one = fcmp oeq double %x, 1.0
  %is.trivial = or i1 %y.is.zero, %x.is.one
  %size.is.one = fcmp oeq double %size, 1.0
  %y.size = call double @llvm.fabs.f64(double %y)
  %y.is.infinite = fcmp oeq double %y.size, 0x7FF0000000000000
  %is.limit = and i1 %size.is.one, %y.is.infinite
  %is.one = or i1 %is.trivial, %is.limit
  %result = select i1 %is.one, float 1.0, float %usual
  ret float %result
}
