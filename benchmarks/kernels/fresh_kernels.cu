// Kernels that no rule was tuned on. Build them as clang_kernels.cu, whose macros they use.
#include "clang_kernels.cu"

#define ALL(c) ((V)(T)(c))
DEV V vmin(V a, V b) { return __builtin_elementwise_min(a, b); }
DEV V vmax(V a, V b) { return __builtin_elementwise_max(a, b); }
DEV V vsqrt(V a) { return __builtin_elementwise_sqrt(a); }
DEV V vexp(V a) {
  EACH a[j] = (T)EXP2((float)a[j] * 1.44269504f);
  return a;
}

#ifdef K_adadelta
KERNEL adadelta(V *p, const V *grad, V *squares, V *steps, T rho, T eps) {
  unsigned i = GID;
  V g = grad[i], old = steps[i], mean = rho * squares[i] + ((T)1 - rho) * g * g;
  V step = vsqrt(old + eps) / vsqrt(mean + eps) * g;
  squares[i] = mean;
  steps[i] = rho * old + ((T)1 - rho) * step * step;
  p[i] -= step;
}
#endif
#ifdef K_groupnorm
KERNEL groupnorm(V *x, const T *mean, const T *variance, const V *gain, const V *bias) {
  unsigned i = GID, group = i / 64;
  V normal = (x[i] - mean[group]) / vsqrt(ALL(variance[group]) + (T)0.001f);
  x[i] = vmax(normal * gain[i & 63] + bias[i & 63], ALL(0));
}
#endif
#ifdef K_celu
KERNEL celu(V *x, T alpha) {
  unsigned i = GID;
  V v = x[i];
  x[i] = vmax(v, ALL(0)) + vmin(alpha * (vexp(v / alpha) - (T)1), ALL(0));
}
#endif
#ifdef K_gate
KERNEL gate(V *state, const V *input, const V *update) {
  unsigned i = GID;
  V z = (T)1 / ((T)1 + vexp(-update[i]));
  state[i] += z * (input[i] - state[i]);
}
#endif
#ifdef K_hinge
KERNEL hinge(const V *score, const V *label, float *loss) {
  unsigned i = GID;
  F margin = up(vmax((T)1 - score[i] * label[i], ALL(0)));
  float sum = 0;
  EACH sum += margin[j] * margin[j];
  loss[i] = sum;
}
#endif
#ifdef K_blockquant
KERNEL blockquant(const V *x, Q *q, T *scale) {
  unsigned i = GID;
  V v = x[i];
  T top = __builtin_reduce_max(__builtin_elementwise_abs(v)), step = top / (T)127;
  scale[i] = step;
  q[i] = __builtin_convertvector(__builtin_elementwise_nearbyint(v / step), Q);
}
#endif
#ifdef K_threshold
KERNEL threshold(V *grad, const V *x, T low, T high) {
  unsigned i = GID;
  V g = grad[i], v = x[i];
  EACH g[j] = v[j] <= low ? (T)0 : v[j] >= high ? g[j] * (T)0.5f : g[j];
  grad[i] = g;
}
#endif
