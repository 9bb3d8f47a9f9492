"""Which NaN an operation yields: the rule, the node that carries it, and its usual pick."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from samebits.formats import Format
from samebits.terms import bare, bv
from samebits.terms.term import FALSE, TRUE, Op, Term, const, make, new_site


@dataclass(frozen=True)
class Nans:
    """The NaNs that a result may be. A converted payload keeps its high bits."""

    preferred: bool = True  # Quiet, with no other payload bit.
    quieted: bool = True  # The payload of an operand that is a NaN, made quiet.
    unchanged: bool = True  # The payload of such an operand, as it is.
    all_ones: bool = False
    arbitrary: bool = False
    sign: int | None = None  # None: either sign.
    usually_negative: bool = False  # The sign that `run` shows for an invalid operation.

    LLVM: ClassVar["Nans"]
    LLVM_NVIDIA: ClassVar["Nans"]
    CANONICAL: ClassVar["Nans"]
    QUIETED: ClassVar["Nans"]
    ARBITRARY: ClassVar["Nans"]

    def __post_init__(self) -> None:
        if not (self.preferred or self.all_ones or self.arbitrary):
            raise ValueError("an invalid operation needs some NaN to yield")

    @property
    def propagates(self) -> bool:
        return (self.quieted or self.unchanged) and not self.arbitrary

    @property
    def is_fixed(self) -> bool:
        """Whether there is only one NaN to pick."""
        several = self.propagates or self.arbitrary or (self.preferred and self.all_ones)
        return self.sign is not None and not several


Nans.LLVM = Nans()
Nans.LLVM_NVIDIA = Nans(all_ones=True)
Nans.CANONICAL = Nans(preferred=False, quieted=False, unchanged=False, all_ones=True, sign=0)
Nans.QUIETED = Nans(unchanged=False)
Nans.ARBITRARY = Nans(preferred=False, quieted=False, unchanged=False, arbitrary=True)


def settle(
    fmt: Format, value: Term, operands: Iterable[tuple[Format, Term]], rule: Nans, site: int = 0
) -> Term:
    """`value`, but where that is a NaN, one that the rule allows. Site 0 asks for a new freedom."""
    value = bare.value_of(fmt, value)
    if bare.is_nan(fmt, value) is FALSE:
        return value
    donors = [
        (source, operand)
        for source, operand in dict.fromkeys(operands if rule.propagates else ())
        if bare.is_nan(source, operand) is not FALSE
    ]
    params = (fmt, tuple(source for source, _ in donors), rule)
    site = 0 if rule.is_fixed else site or new_site()
    node = make(Op.NAN, fmt.bits, (value, *(operand for _, operand in donors)), (*params, site))
    return usual(node) if rule.is_fixed and value.value is not None else node


def donors_of(node: Term) -> list[tuple[Format, Term]]:
    """The operands whose payload a NAN node may pass on."""
    return list(zip(node.params[1], node.args[1:], strict=True))


def assemble(fmt: Format, sign: Term, payload: Term) -> Term:
    return bv.concat(payload, const(-1, fmt.exponent_bits), sign)


def fit_payload(fmt: Format, payload: Term) -> Term:
    """A payload of another format, aligned at its top."""
    extra = fmt.fraction_bits - payload.width
    if extra > 0:
        return bv.concat(const(0, extra), payload)
    return bv.extract(payload, -extra, fmt.fraction_bits)


def make_quiet(payload: Term) -> Term:
    return bare.with_sign(payload, TRUE)


def usual_nan(node: Term) -> Term:
    """The NaN that hardware usually picks: the first NaN operand's, else the rule's own."""
    fmt, _, rule, _ = node.params
    fresh = fmt.quiet_bit if rule.preferred else fmt.fraction_mask
    sign = bv.boolean(rule.usually_negative if rule.sign is None else rule.sign)
    result = assemble(fmt, sign, const(fresh, fmt.fraction_bits))
    for source, operand in reversed(donors_of(node) if rule.quieted else ()):
        payload = make_quiet(fit_payload(fmt, bv.trunc(operand, source.fraction_bits)))
        passed = assemble(fmt, bv.top_bit(operand) if rule.sign is None else sign, payload)
        result = bv.select(bare.is_nan(source, operand), passed, result)
    return result


def resolved(node: Term, nan: Term) -> Term:
    """The value of a NAN node that picks `nan`."""
    return bv.select(bare.is_nan(node.params[0], node.args[0]), nan, node.args[0])


def usual(node: Term) -> Term:
    return resolved(node, usual_nan(node))
