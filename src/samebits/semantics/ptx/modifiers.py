"""What `.ftz`, `.sat` and `.relu` do to one value, and which NaN an instruction yields."""

from collections.abc import Callable

from samebits.formats import F64, Format, Rounding
from samebits.semantics.ptx.forms import Form, Origin
from samebits.terms import Nans, Term, bv, fp, freedom

CANONICAL_NAN = "an f16, bf16 or f32 instruction that computes a NaN yields the all-ones NaN"
TININESS = ".ftz flushes a result only if it is subnormal after rounding"


def instruction_nans(format: Format) -> Nans:
    """The manual leaves the NaN open. Doubles keep payloads; narrower arithmetic does not."""
    return Nans.QUIETED if format == F64 else Nans.CANONICAL


def nans(form: Form, format: Format) -> Nans:
    return Nans.LLVM_NVIDIA if form.follows_langref else instruction_nans(format)


def canonical_nan(format: Format) -> Term:
    return bv.const(format.magnitude_mask, format.bits)


def flushed(form: Form, format: Format, value: Term) -> Term:
    return fp.flush(format, value) if "ftz" in form else value


def rounded(form: Form, format: Format, compute: Callable[[Rounding], Term]) -> Term:
    """A result that is rounded as the instruction says, and flushed under `.ftz`."""
    result = flushed(form, format, compute(form.rounding))
    if "ftz" not in form or form.origin is Origin.ASSEMBLY or form.rounding is Rounding.TOWARD_ZERO:
        return result
    truncated = compute(Rounding.TOWARD_ZERO)
    early = freedom.either(result, fp.flush(format, truncated))
    return bv.select(fp.is_subnormal(format, truncated), early, result)


def clamped(form: Form, format: Format, value: Term) -> Term:
    """`.sat` clamps to [0, 1] and turns NaN into +0; `.relu` clamps from below and keeps NaN."""
    if "sat" not in form and "relu" not in form:
        return value
    zero, one = fp.zero(format), fp.const(format, 1)
    if "sat" in form:
        result = bv.select(fp.gt(format, value, one), one, value)
        result = bv.select(fp.is_nan(format, value), zero, result)
    else:
        result = bv.select(fp.is_nan(format, value), canonical_nan(format), value)
    result = bv.select(fp.lt(format, value, zero), zero, result)
    # The manual does not say whether -0 counts as negative.
    return bv.select(fp.is_zero(format, value), freedom.either(zero, value), result)
