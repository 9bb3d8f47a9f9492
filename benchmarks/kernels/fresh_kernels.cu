// Kernels that no rule was tuned on. Build them as clang_kernels.cu, whose macros they use.
#include "clang_kernels.cu"

#ifdef K_batchnorm
KERNEL batchnorm(V *x, const V *mean, const V *variance, const V *gain, unsigned mask, T eps) {
  unsigned i = GID, c = i & mask;
  x[i] = (x[i] - mean[c]) / __builtin_elementwise_sqrt(variance[c] + eps) * gain[c];
}
#endif
#ifdef K_fakequant
KERNEL fakequant(V *x, T step, T limit) {
  unsigned i = GID;
  V r = __builtin_elementwise_roundeven(x[i] / step);
  x[i] = __builtin_elementwise_max(__builtin_elementwise_min(r, (V)limit), (V)-limit) * step;
}
#endif
#ifdef K_lion
KERNEL lion(V *p, const V *grad, V *m, T lr, T b1, T b2) {
  unsigned i = GID;
  V g = grad[i], old = m[i];
  p[i] -= __builtin_elementwise_copysign((V)lr, b1 * old + ((T)1 - b1) * g);
  m[i] = b2 * old + ((T)1 - b2) * g;
}
#endif
#ifdef K_shrink
KERNEL shrink(V *x, T margin) {
  unsigned i = GID;
  V v = x[i];
  EACH v[j] = v[j] > margin ? v[j] - margin : v[j] < -margin ? v[j] + margin : (T)0;
  x[i] = v;
}
#endif
#ifdef K_glu
KERNEL glu(const V *x, const V *gate, V *y) {
  unsigned i = GID;
  F g = up(gate[i]);
  EACH g[j] = 1 / (1 + EXP2(g[j] * -1.44269504f));
  y[i] = down(up(x[i]) * g);
}
#endif
#ifdef K_distance
KERNEL distance(const V *a, const V *b, T *out, unsigned n) {
  unsigned i = GID;
  V sum = 0;
#pragma unroll 1
  for (unsigned k = 0; k < n; k++) {
    V d = a[i * n + k] - b[k];
    sum += d * d;
  }
  T total = 0;
  EACH total += sum[j];
  out[i] = __builtin_elementwise_sqrt(total);
}
#endif
