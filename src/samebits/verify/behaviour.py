"""What refinement compares: the results of a function, as terms over its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from samebits.formats import Format
from samebits.terms import Term, bv


class Named(NamedTuple):
    """One lane of an input, a step or a result. An input's bits and poison are variables."""

    name: str
    bits: Term
    poison: Term = bv.FALSE
    format: Format | None = None
    line: int | None = None
    reached: Term = bv.TRUE  # A step is shown only where this holds.
    complaint: str = ""  # For a result that is no value: what it means if the target's differs.


@dataclass(frozen=True)
class Behaviour:
    """One side of a refinement."""

    results: Sequence[Named]
    undefined: Term = bv.FALSE  # Undefined behaviour, or a broken `llvm.assume`.
    steps: Sequence[Named] = ()  # Only to explain a counterexample.
