"""The ten classes of floating-point value, numbered as `llvm.is.fpclass` numbers them."""

from samebits.formats.binary import Format


class FloatClass:
    """Masks. They are plain integers because value facts combine them in a hot loop."""

    SIGNALING_NAN = 1
    QUIET_NAN = 2
    NEGATIVE_INFINITY = 4
    NEGATIVE_NORMAL = 8
    NEGATIVE_SUBNORMAL = 16
    NEGATIVE_ZERO = 32
    POSITIVE_ZERO = 64
    POSITIVE_SUBNORMAL = 128
    POSITIVE_NORMAL = 256
    POSITIVE_INFINITY = 512

    NAN = SIGNALING_NAN | QUIET_NAN
    INFINITY = NEGATIVE_INFINITY | POSITIVE_INFINITY
    NORMAL = NEGATIVE_NORMAL | POSITIVE_NORMAL
    SUBNORMAL = NEGATIVE_SUBNORMAL | POSITIVE_SUBNORMAL
    ZERO = NEGATIVE_ZERO | POSITIVE_ZERO
    NEGATIVE = NEGATIVE_INFINITY | NEGATIVE_NORMAL | NEGATIVE_SUBNORMAL | NEGATIVE_ZERO
    POSITIVE = POSITIVE_INFINITY | POSITIVE_NORMAL | POSITIVE_SUBNORMAL | POSITIVE_ZERO
    ALL = NAN | NEGATIVE | POSITIVE


def classify(format: Format, bits: int) -> int:
    """The one class that a bit pattern is in."""
    magnitude = bits & format.magnitude_mask
    if magnitude > format.infinity:
        return FloatClass.QUIET_NAN if bits & format.quiet_bit else FloatClass.SIGNALING_NAN
    if magnitude == format.infinity:
        size = FloatClass.INFINITY
    elif magnitude >= format.min_normal:
        size = FloatClass.NORMAL
    else:
        size = FloatClass.SUBNORMAL if magnitude else FloatClass.ZERO
    return size & (FloatClass.NEGATIVE if bits & format.sign_mask else FloatClass.POSITIVE)
