"""Terms: the one language of every meaning, which the evaluator and the solver both read."""

from samebits.terms import bv, fp, freedom, simplify
from samebits.terms.approximations import Bound
from samebits.terms.interpreter import Interpreter, interpret
from samebits.terms.lane import Lane
from samebits.terms.nans import Nans
from samebits.terms.rebuild import instantiate, substitute, transform, usual
from samebits.terms.term import Op, Term, fingerprint, rarely_collecting, variables, walk

__all__ = [
    "Bound",
    "Interpreter",
    "Lane",
    "Nans",
    "Op",
    "Term",
    "bv",
    "fingerprint",
    "fp",
    "freedom",
    "instantiate",
    "interpret",
    "rarely_collecting",
    "simplify",
    "substitute",
    "transform",
    "usual",
    "variables",
    "walk",
]
