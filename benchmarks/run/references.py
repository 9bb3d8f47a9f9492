"""The corpus kernels in NumPy, each with a launch and inputs. Written from their sources."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
BLOCKS = 3
F32 = np.float32


@dataclass(frozen=True)
class Case:
    arguments: list[Any]
    expected: dict[int, Array]  # By the place of the argument; other buffers must not change.
    # In units of the type's epsilon times the size of the values; 0 demands the same numbers.
    tolerance: float = 0

    def agrees(self, buffers: dict[int, Array]) -> bool:
        for place, got in buffers.items():
            wanted = self.expected.get(place, self.arguments[place]).astype(got.dtype)
            error = np.abs(got.astype(float) - wanted.astype(float).reshape(got.shape))
            size = np.abs(wanted.astype(float)).reshape(got.shape)
            if got.dtype.kind == "i":
                limit = min(self.tolerance, 1)
            else:
                limit = (
                    self.tolerance * float(ml_dtypes.finfo(got.dtype).eps) * (size + size.mean())
                )
            if not (error <= limit * (place in self.expected)).all():
                return False
        return True


class Data:
    """Seeded inputs. Triton's last block is ragged, as are its rows."""

    def __init__(self, kind: Any, tile: int) -> None:
        self.type, self.tile = kind, tile
        self.n, self.cols = BLOCKS * tile - 48, tile - 48
        self._random = np.random.default_rng(0)

    def __call__(self, *shape: int, kind: Any = None) -> Array:
        return (2 * self._random.standard_normal(shape)).astype(kind or self.type)

    def several(self, count: int, *shape: int) -> list[Array]:
        return [self(*shape) for _ in range(count)]

    def bytes(self, *shape: int) -> Array:
        return self._random.integers(-128, 128, shape).astype(np.int8)


def _round_away(x: Array) -> Array:
    wide = x.astype(float)
    return np.trunc(wide + np.copysign(0.5, wide))


def triton_biasrelu(d: Data) -> Case:
    x, bias, y = d(BLOCKS, d.cols), d(d.cols), d(BLOCKS, d.cols)
    return Case([x, bias, y, d.cols], {2: np.maximum(x + bias, 0)})


def triton_fmarelu(d: Data) -> Case:
    x, gain, bias, y = d.several(4, d.n)
    return Case([x, gain, bias, y, d.n], {3: np.maximum(x * gain + bias, 0)}, 4)


def triton_swiglu(d: Data) -> Case:
    gate, up, y = d.several(3, d.n)
    wide = gate.astype(F32)
    return Case([gate, up, y, d.n], {2: (wide / (1 + np.exp(-wide))).astype(d.type) * up}, 2)


def triton_gelu(d: Data) -> Case:
    x, y = d.several(2, d.n)
    v = x.astype(float)
    gelu = 0.5 * v * (1 + np.tanh(0.7978845608028654 * (v + 0.044715 * v**3)))
    return Case([x, y, d.n], {1: gelu}, 1)


def triton_rmsnorm(d: Data) -> Case:
    x, weight, y = d(BLOCKS, d.cols), d(d.cols), d(BLOCKS, d.cols)
    v = x.astype(float)
    unit = v / np.sqrt((v * v).mean(axis=1, keepdims=True) + 0.25)
    return Case([x, weight, y, d.cols, 0.25], {2: unit.astype(d.type) * weight}, 2)


def triton_layernorm(d: Data) -> Case:
    x, weight, bias, y = d(BLOCKS, d.cols), d(d.cols), d(d.cols), d(BLOCKS, d.cols)
    v = x.astype(float)
    unit = (v - v.mean(axis=1, keepdims=True)) / np.sqrt(v.var(axis=1, keepdims=True) + 0.25)
    return Case([x, weight, bias, y, d.cols, 0.25], {3: unit * weight + bias}, 1)


def triton_softmax(d: Data) -> Case:
    x, y = d.several(2, BLOCKS, d.cols)
    e = np.exp(x.astype(float) * 0.5)
    return Case(
        [x, y, d.cols, 0.5], {1: e / e.sum(axis=1, keepdims=True)}, 4 if d.type is F32 else 1
    )


def triton_rope(d: Data) -> Case:
    low, high, cos, sin = arrays = d.several(4, d.n)
    return Case([*arrays, d.n], {0: low * cos - high * sin, 1: high * cos + low * sin}, 4)


def _adam(d: Data, count: int, tolerance: float) -> Case:
    arrays = [*d.several(3, count), np.abs(d(count))]
    rate, b1, b2, eps = 0.125, 0.75, 0.875, 0.0625
    p, g, m, v = (array.astype(float) for array in arrays)
    m, v = b1 * m + (1 - b1) * g, b2 * v + (1 - b2) * g * g
    expected = {0: p - rate * m / (np.sqrt(v) + eps), 2: m, 3: v}
    return Case([*arrays, rate, b1, b2, eps], expected, tolerance)


def triton_adam(d: Data) -> Case:
    case = _adam(d, d.n, 2)
    case.arguments.insert(4, d.n)
    return case


def triton_residual(d: Data) -> Case:
    x, r, y = d.several(3, d.n)
    return Case([x, r, y, d.n], {2: x.astype(F32) + r.astype(F32)})


def triton_quantize(d: Data) -> Case:
    x = d(BLOCKS, d.cols)
    step = np.abs(x.astype(F32)).max(axis=1) / F32(127)
    expected = {1: _round_away(x.astype(F32) / step[:, None]), 2: step}
    return Case([x, d.bytes(BLOCKS, d.cols), d(BLOCKS, kind=F32), d.cols], expected, 1)


def triton_dequantize(d: Data) -> Case:
    q, scale = d.bytes(d.n), d(BLOCKS)
    return Case([q, scale, d(d.n), d.n], {2: q.astype(d.type) * scale.repeat(d.tile)[: d.n]})


def triton_cast(d: Data) -> Case:
    x = d(d.n, kind=F32)
    return Case([x, d(d.n), d.n], {1: x})


def triton_clamp(d: Data) -> Case:
    x = d(d.n) * d.type(2)
    return Case([x, d(d.n), d.n], {1: np.clip(x, -6, 6)})


def triton_divide(d: Data) -> Case:
    x, divisor, y = d(d.n), np.abs(d(d.n)) + d.type(0.125), d(d.n)
    return Case([x, divisor, y, d.n], {2: x / divisor}, 1)


def triton_dot(d: Data) -> Case:
    x, w = d(BLOCKS, d.n), d(d.n)
    return Case([x, w, d(BLOCKS, kind=F32), d.n], {2: x.astype(float) @ w.astype(float)}, 16)


# A clang kernel has 256 threads of eight elements in each block, and no bounds.
_THREADS = BLOCKS * 256
_COUNT = 8 * _THREADS


def clang_fmarelu(d: Data) -> Case:
    x, gain, bias, _ = arrays = d.several(4, _COUNT)
    return Case(
        arrays, {3: np.maximum(x.astype(float) * gain.astype(float) + bias.astype(float), 0)}, 2
    )


def clang_biasrelu(d: Data) -> Case:
    x, bias, y = d(_THREADS // 16, 128), d(128), d(_COUNT)
    return Case([x, bias, y, 15], {2: np.maximum(x + bias, 0)})


def clang_silu(d: Data) -> Case:
    x = d(_COUNT)
    e = np.exp(-x.astype(float)).astype(d.type)
    return Case([x, d(_COUNT)], {1: x / (d.type(1) + e)}, 1)


def clang_adam(d: Data) -> Case:
    return _adam(d, _COUNT, 2)


def clang_quantize(d: Data) -> Case:
    x = d(_COUNT)
    return Case([x, d.bytes(_COUNT), 30.0], {1: np.clip(_round_away(x * d.type(30)), -127, 127)})


def clang_dequantize(d: Data) -> Case:
    q, step = d.bytes(_COUNT), d(_THREADS // 16)
    return Case([q, step, d(_COUNT)], {2: q.astype(d.type) * step.repeat(128)})


def clang_dot(d: Data) -> Case:
    x, w = d(_THREADS, 40), d(40)
    return Case([x, w, d(_THREADS, kind=F32), 5], {2: x.astype(float) @ w.astype(float)}, 16)


def clang_rope(d: Data) -> Case:
    x, turn = d.several(2, _COUNT)
    turned = x.astype(float).view(complex) * turn.astype(float).view(complex)
    return Case([x, turn], {0: turned.view(float)}, 4)


def clang_residual(d: Data) -> Case:
    x, r, y = d.several(3, _COUNT)
    return Case([x, r, y, 0.5], {2: x.astype(F32) + F32(0.5) * r.astype(F32)})


def case_for(stem: str, tile: int) -> Case | None:
    """The case of a file such as `triton_gelu_f16`, whose blocks cover `tile` elements."""
    name, _, kind = stem.rpartition("_")
    make: Callable[[Data], Case] | None = globals().get(name.removesuffix("dbg"))
    return make(Data(TYPES[kind], tile)) if make and kind in TYPES else None
