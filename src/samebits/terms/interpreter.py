"""The value of terms at one input, exactly and without native code."""

from collections.abc import Iterable, Mapping

from samebits.terms import concrete
from samebits.terms.rebuild import usual
from samebits.terms.term import Op, Term, walk


class Interpreter:
    """Terms made ready for many inputs. Freedoms that are not `inputs` take their usual pick."""

    def __init__(self, terms: Iterable[Term], inputs: Iterable[Term] = ()) -> None:
        self._roots = usual(terms, given=inputs)
        self._order = walk(self._roots)
        self.inputs = [term for term in self._order if not term.args and term.value is None]

    def __call__(self, inputs: Mapping[Term, int]) -> list[int]:
        values: dict[Term, int] = {}
        for term in self._order:
            if term.value is not None:
                values[term] = term.value
            elif not term.args:
                values[term] = int(inputs[term]) & ((1 << term.width) - 1)
            elif term.op is Op.CONCAT:
                joined = 0
                for part in reversed(term.args):
                    joined = joined << part.width | values[part]
                values[term] = joined
            else:
                operands = [values[arg] for arg in term.args]
                size = term.args[0].width
                values[term] = concrete.apply(term.op, term.width, term.params, operands, size)
        return [values[root] for root in self._roots]


def interpret(terms: Iterable[Term], inputs: Mapping[Term, int]) -> list[int]:
    """The bits of each term, given the bits of its variables and of any choices."""
    return Interpreter(terms, inputs)(inputs)
