"""One element of an IR value."""

from typing import NamedTuple

from samebits.terms.term import FALSE, Term


class Lane(NamedTuple):
    """Bits, and the condition under which they are poison and mean nothing."""

    bits: Term
    poison: Term = FALSE
