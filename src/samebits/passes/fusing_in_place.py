"""Write the fusions into the statements of a function in which nothing else changed.

Written anew from the graph, its vectors would come apart into pairs in another order than LLVM's.
Around the calls in exact divisions and roots, that costs ptxas register moves.
"""

from collections import Counter
from collections.abc import Mapping

from samebits.ir.body import Statement, renamed
from samebits.ops import ir, spelling
from samebits.ops.op import Op
from samebits.ops.spelling import Operand, Speller
from samebits.passes.contraction import Use
from samebits.rewrite.graph import Node, Site
from samebits.rewrite.reader import Reading
from samebits.rewrite.shapes import Input, shape_of

_SUMS = (ir.fadd, ir.fsub, ir.fmuladd)


class FusionsInPlace:
    """Made right after contraction, whose marks it takes off the graph to see if others follow."""

    def __init__(self, reading: Reading, fused: Mapping[Node, Use]) -> None:
        self._reading = reading
        self._fused = fused
        self._sites, reading.graph.touched = reading.graph.touched, set()
        self._unused = {
            x for site in self._sites for x in site.lanes if x.dead and not x.replaced_by
        }

    def edits(self, speller: Speller) -> dict[Statement, str]:
        """The new statements. If there are none, the graph has its marks back."""
        graph = self._reading.graph
        is_all = not graph.touched and self._sites == {total.site for total in self._fused}
        edits = self._statements(speller) if is_all else {}
        if not edits:
            graph.touched |= self._sites
        return edits

    def _statements(self, speller: Speller) -> dict[Statement, str]:
        lifted, fused = self._reading.lifted, self._fused
        texts: dict[Statement, str] = {}
        taken_in: Counter[str] = Counter()
        for total in lifted.values():
            use = next(filter(None, map(fused.get, total.lanes)), None)
            if not (use and (terms := _operands(total, *_SUMS))):
                continue
            name = terms[use.side].text
            product = total if use.sum is use.multiply else lifted.get(name)
            factors = product and _operands(product, ir.fmul, ir.fmuladd)
            if not (product and factors and self._is_whole(total, product, use)):
                return {}
            texts[total.statement] = _fma(total, use, factors[:2], terms[use.addend], speller)
            taken_in[name] += product is not total
        return texts | self._without_products(+taken_in) if texts else {}

    def _is_whole(self, total: Site, product: Site, like: Use) -> bool:
        return all(
            one in self._unused or self._fused.get(one) == Use(one, other, like.side)
            for one, other in zip(total.lanes, product.lanes, strict=True)
        )

    def _without_products(self, taken_in: Counter[str]) -> dict[Statement, str]:
        """Those that have no other use go, and a debug record then says so."""
        statements = [site.statement for site in self._reading.sites]
        named = Counter(name for each in statements if not each.is_debug for name in each.uses())
        gone = {name: "poison" for name, count in taken_in.items() if count == named[name]}
        records = {each: renamed(each.text, gone) for each in statements if each.is_debug}
        return records | {each: "" for each in statements if each.name in gone}


def _operands(site: Site, *ops: Op) -> list[Operand]:
    """Those of the statement, if it is one of `ops`."""
    shape = shape_of(site.statement.template)
    if not shape or shape.op not in ops:
        return []
    return [_operand(site.statement, each) for each in shape.inputs]


def _operand(statement: Statement, input: Input) -> Operand:
    if not input.lanes:
        return Operand(input.type, statement.names[input.position])
    type = input.type.scalar
    lanes = [
        Operand(type, lane, is_constant=True)
        if isinstance(lane, str)
        else spelling.constant(type, lane)
        for lane in input.lanes
    ]
    return spelling.gather(lanes) if input.type.is_vector else lanes[0]


def _fma(total: Site, use: Use, factors: list[Operand], addend: Operand, speller: Speller) -> str:
    type, (left, right) = total.type, factors
    speller.start_block()
    speller.location = total.statement.location
    if use.negates_factor:
        left = speller.apply(ir.fneg, type, [left])
    if use.negates_addend:
        addend = speller.apply(ir.fneg, type, [addend])
    result = speller.apply(ir.fma, type, [left, right, addend], use.flags - {"contract"})
    *steps, last = speller.lines
    speller.lines.clear()
    named = f"{total.statement.name}{last.removeprefix(result.text)}"
    return "".join(f"{line}\n  " for line in (*steps, named))
