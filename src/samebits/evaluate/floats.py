"""Vector code for IEEE operations, from integers and f32 and f64 arithmetic alone.

A 16-bit value is computed in f32 and narrowed. That rounds twice, which is harmless for the basic
operations and for two roundings in one direction; everything else goes through round-to-odd.
"""

from samebits.evaluate.builder import Builder, Vector
from samebits.formats import BF16, F16, F32, F64, Format, Rounding

_NEAREST = Rounding.NEAREST_EVEN
_MODES = {Rounding.TOWARD_ZERO: 0, Rounding.UP: 2, Rounding.DOWN: 3}
_INTEGRAL = {
    _NEAREST: "rint",
    Rounding.TOWARD_ZERO: "trunc",
    Rounding.UP: "ceil",
    Rounding.DOWN: "floor",
    None: "round",
}


class Floats:
    """Operands are `float` or `double` vectors; results are the bits of a format."""

    def __init__(self, builder: Builder) -> None:
        self.b = builder

    def widen(self, fmt: Format, bits: Vector) -> Vector:
        """The value of the bits, as `double` for f64 and as `float` otherwise."""
        b = self.b
        if fmt == BF16:
            return b.as_float(b.binary("shl", bits, 16))
        if fmt != F16:
            return b.as_float(bits)
        if b.cpu.converts_f16:
            return b.cast("fpext", b.as_float(b.resize(bits, 16)), "float")
        magnitude = b.binary("and", bits, F16.magnitude_mask)
        scaled = b.as_bits(b.binary("fmul", b.as_float(b.binary("shl", magnitude, 13)), 2.0**112))
        special = b.compare("uge", magnitude, F16.infinity)
        value = b.select(special, b.binary("or", scaled, F32.infinity), scaled)
        sign = b.binary("shl", b.binary("and", bits, F16.sign_mask), 16)
        return b.as_float(b.binary("or", value, sign))

    def exactly(self, fmt: Format, x: Vector) -> Vector:
        """The bits of a value that the format holds."""
        return self.b.binary("lshr", self.b.as_bits(x), 16) if fmt == BF16 else self.narrow(fmt, x)

    def narrow(self, fmt: Format, x: Vector, rounding: Rounding = _NEAREST) -> Vector:
        b = self.b
        if fmt.bits >= x.bits:
            return b.as_bits(b.cast("fpext", x, "double") if fmt == F64 else x)
        if fmt.bits == 16 and x.bits == 64:
            single = self._to_odd(x) if rounding is _NEAREST else self.narrow(F32, x, rounding)
            x = b.as_float(single)
        bits = self._nearest(fmt, x)
        return bits if rounding is _NEAREST else self._redirect(fmt, bits, x, rounding)

    def _nearest(self, fmt: Format, x: Vector) -> Vector:
        b = self.b
        if fmt == F32:
            return b.as_bits(b.cast("fptrunc", x, "float"))
        if fmt == F16 and b.cpu.converts_f16:
            return b.resize(b.as_bits(b.cast("fptrunc", x, "half")), 32)
        bits, is_nan = b.as_bits(x), b.compare("uno", x, x)
        if fmt == BF16:
            return b.select(is_nan, BF16.quiet_nan, self._drop_bits(bits, 16))
        magnitude = b.binary("and", bits, F32.magnitude_mask)
        rebiased = b.binary("sub", magnitude, (F32.bias - F16.bias) << 23)
        normal = b.intrinsic("umin", self._drop_bits(rebiased, 13), b.constant(F16.infinity, "i32"))
        # The last place of 0.5 is that of an f16 subnormal, so this addition rounds it.
        shifted = b.as_bits(b.binary("fadd", b.as_float(magnitude), 0.5))
        subnormal = b.binary("sub", shifted, F32.encode(0.5))
        result = b.select(b.compare("ult", magnitude, F32.encode(2.0**-14)), subnormal, normal)
        sign = b.binary("and", b.binary("lshr", bits, 16), F16.sign_mask)
        return b.select(is_nan, F16.quiet_nan, b.binary("or", result, sign))

    def _drop_bits(self, bits: Vector, count: int) -> Vector:
        b = self.b
        odd = b.binary("and", b.binary("lshr", bits, count), 1)
        biased = b.binary("add", b.binary("add", bits, (1 << count - 1) - 1), odd)
        return b.binary("lshr", biased, count)

    def _redirect(self, fmt: Format, nearest: Vector, x: Vector, rounding: Rounding) -> Vector:
        """Step from the nearest value to its neighbour, where it lies on the wrong side of `x`."""
        b = self.b
        size = b.intrinsic("fabs", b.cast("fpext", self.widen(fmt, nearest), x.element))
        wanted = b.intrinsic("fabs", x)
        inward = b.binary("sub", nearest, b.resize(b.compare("ogt", size, wanted), 32))
        if rounding is Rounding.TOWARD_ZERO:
            return inward
        outward = b.binary("add", nearest, b.resize(b.compare("olt", size, wanted), 32))
        return b.select(
            b.compare("ogt" if rounding is Rounding.UP else "olt", x, 0.0), outward, inward
        )

    def _to_odd(self, x: Vector) -> Vector:
        b = self.b
        truncated = self.narrow(F32, x, Rounding.TOWARD_ZERO)
        inexact = b.compare("one", b.cast("fpext", b.as_float(truncated), "double"), x)
        return b.binary("or", truncated, b.resize(inexact, 32))

    def _sum_to_odd(self, x: Vector, y: Vector) -> Vector:
        b = self.b
        total = b.binary("fadd", x, y)
        y_part = b.binary("fsub", total, x)
        x_error = b.binary("fsub", x, b.binary("fsub", total, y_part))
        error = b.binary("fadd", x_error, b.binary("fsub", y, y_part))
        bits = b.as_bits(total)
        overshot = b.binary("lshr", b.binary("xor", bits, b.as_bits(error)), total.bits - 1)
        odd = b.binary("or", b.binary("sub", bits, overshot), 1)
        return b.as_float(b.select(b.compare("one", error, 0.0), odd, bits))

    def _in_f64(self, opcode: str, rounding: Rounding, xs: list[Vector]) -> Vector:
        """An f64 that lies on the same side of every f32 as the exact result does."""
        b = self.b
        if opcode in ("fmul", "fdiv", "sqrt"):
            return b.intrinsic(opcode, *xs) if opcode == "sqrt" else b.binary(opcode, *xs)
        addends = [b.binary("fmul", xs[0], xs[1]), xs[2]] if opcode == "fma" else xs
        if rounding is not Rounding.DOWN:
            return self._sum_to_odd(*addends)
        # Rounding down, a sum that cancels is -0.
        opposite = self._sum_to_odd(
            *(b.binary("fsub", b.constant(-0.0, "double"), x) for x in addends)
        )
        return b.binary("fsub", b.constant(-0.0, "double"), opposite)

    def arithmetic(self, opcode: str, fmt: Format, rounding: Rounding, *xs: Vector) -> Vector:
        """`fadd`, `fmul`, `fdiv`, `fma` or `sqrt`."""
        b = self.b
        if rounding is not _NEAREST and fmt == F64:
            value = b.in_rounding_mode(_MODES[rounding], opcode, *xs)
        elif rounding is not _NEAREST:
            value = self._in_f64(opcode, rounding, [b.cast("fpext", x, "double") for x in xs])
        elif opcode == "fma" and fmt.bits == 16:
            # The product is exact: that of f16 values in f32, that of bf16 values in f64.
            x, y, z = (b.cast("fpext", x, "float" if fmt == F16 else "double") for x in xs)
            value = self._sum_to_odd(b.binary("fmul", x, y), z)
        elif opcode in ("fma", "sqrt"):
            value = b.intrinsic(opcode, *xs)
        else:
            value = b.binary(opcode, *xs)
        return self.narrow(fmt, value, rounding)

    def round_integral(self, fmt: Format, x: Vector, rounding: Rounding | None) -> Vector:
        return self.exactly(fmt, self.b.intrinsic(_INTEGRAL[rounding], x))

    def extremum(self, fmt: Format, x: Vector, y: Vector, least: bool) -> Vector:
        b = self.b
        x_bits, y_bits = b.as_bits(x), b.as_bits(y)
        x_wins = b.binary("or", b.compare("olt" if least else "ogt", x, y), b.compare("uno", y, y))
        tied = b.binary("or" if least else "and", x_bits, y_bits)
        bits = b.select(b.compare("oeq", x, y), tied, b.select(x_wins, x_bits, y_bits))
        return self.exactly(fmt, b.as_float(bits))

    def from_int(
        self, fmt: Format, a: Vector, width: int, signed: bool, rounding: Rounding
    ) -> Vector:
        """`a` is `width` bits, extended to its whole element as `signed` says."""
        b = self.b
        opcode = "sitofp" if signed or width < a.bits else "uitofp"
        if width <= F64.precision:
            exact = b.cast(opcode, a, "float" if width <= F32.precision else "double")
            return self.narrow(fmt, exact, rounding)
        high = b.cast(opcode, b.resize(b.binary("lshr", a, 32), 32), "double")
        parts = b.binary("fmul", high, 2.0**32), b.cast("uitofp", b.resize(a, 32), "double")
        if fmt == F64:
            return self.arithmetic("fadd", F64, rounding, *parts)
        return self.narrow(fmt, self._sum_to_odd(*parts), rounding)

    def to_int(self, x: Vector, width: int, signed: bool, element: str) -> Vector:
        b = self.b
        least = -(1 << (width - 1)) if signed else 0
        limit = least + (1 << width)
        value = b.cast("fptosi" if signed else "fptoui", x, element)
        value = b.select(b.compare("oge", x, float(limit)), limit - 1, value)
        value = b.select(b.compare("ole", x, float(least)), least, value)
        return b.select(b.compare("uno", x, x), 0, value)
