"""The float formats of 8 bits and fewer. Each vendor decides about overflow and NaN itself."""

from dataclasses import dataclass

from samebits.formats import F32, Format
from samebits.terms import Nans, Term, bv, fp


def round_off(bits: Term, dropped: int) -> Term:
    """Shift right, to nearest even."""
    return bits + ((1 << dropped - 1) - 1) + (bits >> dropped & 1) >> dropped


@dataclass(frozen=True)
class Minifloat:
    """A code is the bits below the sign. Those of too large a number run past the format's."""

    exponent_bits: int
    fraction_bits: int
    bias: int
    largest: float

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    def nearest_code(self, magnitude: Term) -> Term:
        """Of an f32 without a sign, in 32 bits."""
        # Beside this constant, f32's last place is the small format's subnormal step.
        anchor = fp.const(F32, 2.0 ** (self._dropped + 1 - self.bias))
        subnormal = fp.add(F32, magnitude, anchor, nans=Nans.CANONICAL) - anchor
        normal = round_off(self._rebased(magnitude), self._dropped)
        return bv.select(self._is_tiny(magnitude), subnormal, normal)

    def stochastic_code(self, magnitude: Term, random: Term) -> Term:
        """The highest bits of `random` are added to those that are cut off."""
        below_normal = bv.const(F32.bias + 1 - self.bias, 32) - (magnitude >> F32.fraction_bits)
        subnormal = bv.lshr(magnitude & F32.fraction_mask | F32.min_normal, below_normal)
        aligned = bv.select(self._is_tiny(magnitude), subnormal, self._rebased(magnitude))
        return aligned + (random >> 32 - self._dropped) >> self._dropped

    def widened(self, to: Format, bits: Term) -> Term:
        """The value of the low bits, taking the highest exponent as `to` does."""
        code = bv.zext(bv.trunc(bits, self.bits - 1), to.bits - 1)
        aligned = bv.concat(
            code << to.fraction_bits - self.fraction_bits, bv.bit(bits, self.bits - 1)
        )
        return fp.mul(to, aligned, fp.const(to, 2.0 ** (to.bias - self.bias)), nans=Nans.CANONICAL)

    @property
    def _dropped(self) -> int:
        return F32.fraction_bits - self.fraction_bits

    def _rebased(self, magnitude: Term) -> Term:
        return magnitude - (F32.bias - self.bias << F32.fraction_bits)

    def _is_tiny(self, magnitude: Term) -> Term:
        return bv.ult(magnitude, fp.const(F32, 2.0 ** (1 - self.bias)))


E4M3 = Minifloat(4, 3, 7, 448)
E5M2 = Minifloat(5, 2, 15, 57344)
