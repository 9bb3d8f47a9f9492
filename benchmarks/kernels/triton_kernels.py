"""Common Triton kernels. Tensors are f16, bf16 or f32."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def tile(n, B: tl.constexpr):
    at = tl.program_id(0) * B + tl.arange(0, B)
    return at, at < n


@triton.jit
def biasrelu(X, Bias, Y, cols, B: tl.constexpr):
    c = tl.arange(0, B)
    at = tl.program_id(0) * cols + c
    v = tl.load(X + at, c < cols) + tl.load(Bias + c, c < cols)
    tl.store(Y + at, tl.maximum(v, 0.0), c < cols)


@triton.jit
def fmarelu(X, G, Bias, Y, n, B: tl.constexpr):  # folded batch norm, then ReLU
    at, ok = tile(n, B)
    v = tl.load(X + at, ok) * tl.load(G + at, ok) + tl.load(Bias + at, ok)
    tl.store(Y + at, tl.where(v > 0, v, 0.0), ok)


@triton.jit
def swiglu(Gate, Up, Y, n, B: tl.constexpr):
    at, ok = tile(n, B)
    g = tl.load(Gate + at, ok).to(tl.float32)
    act = (g * tl.sigmoid(g)).to(Y.dtype.element_ty)
    tl.store(Y + at, act * tl.load(Up + at, ok), ok)


@triton.jit
def gelu(X, Y, n, B: tl.constexpr):
    at, ok = tile(n, B)
    v = tl.load(X + at, ok).to(tl.float32)
    t = libdevice.tanh(0.7978845608028654 * (v + 0.044715 * v * v * v))
    tl.store(Y + at, 0.5 * v * (1.0 + t), ok)


@triton.jit
def rmsnorm(X, W, Y, cols, eps, B: tl.constexpr):
    c = tl.arange(0, B)
    at = tl.program_id(0) * cols + c
    v = tl.load(X + at, c < cols, 0.0).to(tl.float32)
    unit = v * tl.rsqrt(tl.sum(v * v) / cols + eps)
    tl.store(Y + at, unit.to(Y.dtype.element_ty) * tl.load(W + c, c < cols), c < cols)


@triton.jit
def layernorm(X, W, Bias, Y, cols, eps, B: tl.constexpr):
    c = tl.arange(0, B)
    ok = c < cols
    at = tl.program_id(0) * cols + c
    v = tl.load(X + at, ok, 0.0).to(tl.float32)
    d = tl.where(ok, v - tl.sum(v) / cols, 0.0)
    inv = 1.0 / tl.sqrt(tl.sum(d * d) / cols + eps)
    tl.store(Y + at, d * inv * tl.load(W + c, ok) + tl.load(Bias + c, ok), ok)


@triton.jit
def softmax(X, Y, cols, scale, B: tl.constexpr):
    c = tl.arange(0, B)
    at = tl.program_id(0) * cols + c
    z = tl.load(X + at, c < cols, float("-inf")).to(tl.float32) * scale
    e = tl.exp(z - tl.max(z))
    tl.store(Y + at, e / tl.sum(e), c < cols)


@triton.jit
def rope(Lo, Hi, Cos, Sin, n, B: tl.constexpr):
    at, ok = tile(n, B)
    lo, hi = tl.load(Lo + at, ok), tl.load(Hi + at, ok)
    co, si = tl.load(Cos + at, ok), tl.load(Sin + at, ok)
    tl.store(Lo + at, lo * co - hi * si, ok)
    tl.store(Hi + at, hi * co + lo * si, ok)


@triton.jit
def adam(P, G, M, V, n, lr, b1, b2, eps, B: tl.constexpr):
    at, ok = tile(n, B)
    g = tl.load(G + at, ok).to(tl.float32)
    m = b1 * tl.load(M + at, ok) + (1.0 - b1) * g
    v = b2 * tl.load(V + at, ok) + (1.0 - b2) * g * g
    tl.store(M + at, m, ok)
    tl.store(V + at, v, ok)
    tl.store(P + at, tl.load(P + at, ok) - lr * m / (tl.sqrt(v) + eps), ok)


@triton.jit
def residual(X, R, Y, n, B: tl.constexpr):  # widen, add, narrow: the style graph compilers generate
    at, ok = tile(n, B)
    tl.store(Y + at, tl.load(X + at, ok).to(tl.float32) + tl.load(R + at, ok).to(tl.float32), ok)


@triton.jit
def quantize(X, Q_i8, Scale_f32, cols, B: tl.constexpr):
    c = tl.arange(0, B)
    at = tl.program_id(0) * cols + c
    v = tl.load(X + at, c < cols, 0.0).to(tl.float32)
    step = tl.maximum(tl.max(tl.abs(v)), 1e-8) / 127.0
    tl.store(Scale_f32 + tl.program_id(0), step)
    tl.store(Q_i8 + at, tl.clamp(libdevice.round(v / step), -127.0, 127.0).to(tl.int8), c < cols)


@triton.jit
def dequantize(Q_i8, Scale, Y, n, B: tl.constexpr):
    at, ok = tile(n, B)
    tl.store(
        Y + at,
        tl.load(Q_i8 + at, ok).to(Y.dtype.element_ty) * tl.load(Scale + tl.program_id(0)),
        ok,
    )


@triton.jit
def cast(X_f32, Y, n, B: tl.constexpr):
    at, ok = tile(n, B)
    tl.store(Y + at, tl.load(X_f32 + at, ok), ok)


@triton.jit
def clamp(X, Y, n, B: tl.constexpr):
    at, ok = tile(n, B)
    tl.store(Y + at, tl.minimum(tl.maximum(tl.load(X + at, ok), -6.0), 6.0), ok)


@triton.jit
def divide(X, D, Y, n, B: tl.constexpr):
    at, ok = tile(n, B)
    tl.store(Y + at, tl.load(X + at, ok) / tl.load(D + at, ok), ok)


@triton.jit
def dot(X, W, Out_f32, n, B: tl.constexpr):
    acc = tl.zeros([B], tl.float32)
    for base in range(0, n, B):
        c = base + tl.arange(0, B)
        x = tl.load(X + tl.program_id(0) * n + c, c < n, 0.0).to(tl.float32)
        acc += x * tl.load(W + c, c < n, 0.0).to(tl.float32)
    tl.store(Out_f32 + tl.program_id(0), tl.sum(acc))


@triton.jit
def matmulrelu(A, W, Bias, Y, cols, depth, T: tl.constexpr):
    r = tl.program_id(0) * T + tl.arange(0, T)
    c = tl.program_id(1) * T + tl.arange(0, T)
    acc = tl.zeros([T, T], tl.float32)
    for base in range(0, depth, 32):
        k = base + tl.arange(0, 32)
        acc = tl.dot(
            tl.load(A + r[:, None] * depth + k[None, :]),
            tl.load(W + c[None, :] * depth + k[:, None]),
            acc,
        )
    tl.store(Y + r[:, None] * cols + c[None, :], tl.maximum(acc + tl.load(Bias + c)[None, :], 0.0))


@triton.jit
def attention(Q, K, V, Y, n, scale, T: tl.constexpr):
    d = tl.arange(0, 32)
    rows = (tl.program_id(0) * T + tl.arange(0, T))[:, None] * 32 + d[None, :]
    q = tl.load(Q + rows)
    peak = tl.full([T], float("-inf"), tl.float32)
    mass = tl.zeros([T], tl.float32)
    out = tl.zeros([T, 32], tl.float32)
    for base in range(0, n, 32):
        keys = (base + d)[:, None] * 32 + d[None, :]
        z = tl.dot(q, tl.trans(tl.load(K + keys))) * scale
        top = tl.maximum(peak, tl.max(z, 1))
        w = tl.exp2(z - top[:, None])
        decay = tl.exp2(peak - top)
        mass = mass * decay + tl.sum(w, 1)
        out = tl.dot(w.to(q.dtype), tl.load(V + keys), out * decay[:, None])
        peak = top
    tl.store(Y + rows, out / mass[:, None])
