"""Decides whether the results that a card returned are ones that a lifted function may give."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from samebits.errors import Unsupported
from samebits.evaluate import Bits, evaluate
from samebits.lift.program import Function, Program
from samebits.machine.gpu import Card, Runner
from samebits.terms import Lane, Term, bv, substitute, walk
from samebits.verify import samples
from samebits.verify.behaviour import Behaviour
from samebits.verify.obligation import Claim, Failure, Obligation, Pair
from samebits.verify.payloads import Payloads
from samebits.verify.refinement import refutation
from samebits.verify.search import Effort, Search
from samebits.verify.sides import sides
from samebits.verify.verdicts import Refuted, Tested, Unknown, Verdict

SAMPLES = 1 << 18


def check_on_card(card: Card, program: Program, function: Function, ptx: str) -> Verdict:
    """Run the PTX of a device function on aimed inputs, and hold its results to the IR."""
    judge = Judge(program, function)
    return judge.try_on(Runner(card, ptx, function.name, function.signature), judge.aimed_inputs())


class Judge:
    """The reference is the IR of a function, or the model of its PTX."""

    def __init__(self, program: Program, function: Function) -> None:
        both = sides((program, function), (program, function))
        if len(both.inputs) != len(function.inputs) or len(both.source.results) != len(
            function.signature.result
        ):
            message = "checking a function that uses memory or its thread's number on a GPU"
            raise Unsupported(message, file=program.file, line=function.line)
        self.inputs, self._reference = both.inputs, both.source
        self._observed = [
            lane._replace(bits=bv.var(f"the card's {lane.name}", lane.bits.width), poison=bv.FALSE)
            for lane in both.source.results
        ]
        pairs = tuple(
            Pair(Lane(wanted.bits, wanted.poison), Lane(seen.bits))
            for wanted, seen in zip(both.source.results, self._observed, strict=True)
        )
        formats = {lane.bits: lane.format for lane in self.inputs}
        claim = Claim(pairs, both.source.undefined)
        self._obligation = Obligation(claim, formats, Payloads(), Search(Effort.QUICK))

    def aimed_inputs(self, count: int = SAMPLES) -> list[Bits]:
        """Inputs on which the reference is defined: on the others a card might never return."""
        kinds = [lane.format or lane.bits.width for lane in self.inputs]
        roots = [lane.bits for lane in self._reference.results]
        columns = samples.columns(kinds, count, (t for t in walk(roots) if t.value is not None))
        if self._reference.undefined is bv.FALSE:
            return columns
        (undefined,) = evaluate([self._reference.undefined], self._named(columns))
        return [column[~np.broadcast_to(undefined, count)] for column in columns]

    def try_on(self, runner: Runner, columns: Sequence[Bits]) -> Verdict:
        count = len(columns[0]) if columns else 1
        if not count:
            return Unknown("the function was undefined on every input that was tried")
        results = runner.call(columns)
        observed = {lane.bits: bits for lane, bits in zip(self._observed, results, strict=True)}
        outcome = self._obligation.failure_among(self._named(columns) | observed)
        if isinstance(outcome, Failure):
            return self._refutation(outcome, runner.card.name)
        return outcome or Tested(count, (f"run on {runner.card.name}",))

    def _named(self, columns: Sequence[Bits]) -> dict[Term, Bits]:
        return {lane.bits: column for lane, column in zip(self.inputs, columns, strict=True)}

    def _refutation(self, failure: Failure, card: str) -> Verdict:
        seen: Mapping[Term, Term] = {
            lane.bits: bv.const(failure.inputs.get(lane.bits, 0), lane.bits.width)
            for lane in self._observed
        }
        results = [lane._replace(bits=substitute([lane.bits], seen)[0]) for lane in self._observed]
        inputs = {term: bits for term, bits in failure.inputs.items() if term not in seen}
        verdict = refutation(
            self._reference, Behaviour(results), self.inputs, failure._replace(inputs=inputs)
        )
        if isinstance(verdict, Refuted):
            return replace(verdict, reason=f"{card} returned a result that is not allowed")
        return verdict
