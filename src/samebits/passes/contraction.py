"""Decide every fusion of a multiply with an add.

A product is fused into all of its uses or into none, equal products counting as one, so no two
uses see it rounded differently. No `fmuladd` is left for LLVM to decide.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from samebits.formats import BF16, F16, Environment, Format
from samebits.ops import ir
from samebits.ops.op import CONSTANT
from samebits.ops.spelling import Flags
from samebits.passes.numbering import ArrayNumbering, Numbering
from samebits.passes.options import Options
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.reader import Reading
from samebits.rewrite.remarks import Remarks
from samebits.targets import Feature, Target

_NAME = "contract"
_CROWDED = "a sum that uses the product takes in another"
_REGROUPING = frozenset({"reassoc", "contract"})
_COMPARING = frozenset((*ir.MINIMA, *ir.MAXIMA, *ir.fcmp.values()))
_NEEDS_FOR_FMA = {F16: Feature.F16_MATH, BF16: Feature.BF16_FMA}


class Use(NamedTuple):
    """A sum that could take a product in: `multiply` is its operand `side`, maybe negated."""

    sum: Node
    multiply: Node
    side: int = 0
    negated: bool = False

    @property
    def addend(self) -> int:
        """Which operand of the sum it is."""
        return 2 if self.sum is self.multiply else 1 - self.side

    @property
    def negates_factor(self) -> bool:
        return self.negated != (self.sum.op is ir.fsub and self.side == 1)

    @property
    def negates_addend(self) -> bool:
        return self.sum.op is ir.fsub and self.side == 0

    @property
    def flags(self) -> Flags:
        """The sum's nnan covers the product too: a NaN there is a NaN in the sum."""
        return self.sum.flags & (self.multiply.flags | {"nnan"})


class Product:
    def __init__(self) -> None:
        self.uses: list[Use] = []
        self.obstacle = ""
        """Why it must be rounded for some use."""
        self.compared: list[Node] = []
        """The multiplies that go to a maximum, a minimum or a compare."""


def contract(reading: Reading, options: Options, remarks: Remarks | None) -> dict[Node, Use]:
    """Give the sums that became fmas."""
    graph = reading.graph
    multiplies = [node for node in graph.nodes() if node.op in (ir.fmul, ir.fmuladd)]
    if not multiplies:
        return {}
    _drop_idle_lanes(graph, multiplies, options)
    numbering = Numbering(reading)
    products: dict[object, Product] = defaultdict(Product)
    for multiply in multiplies:
        factors = frozenset(map(numbering.magnitude, multiply.args[:2]))
        _add_uses(products[factors], multiply, options)
    _keep_apart_what_other_blocks_compare(reading, products.values())

    fused: dict[Node, Use] = {}
    crowded_out: set[Node] = set()
    # A sum can take in one product only, so those with few uses go first: each saves a multiply.
    for product in sorted(products.values(), key=_priority):
        if not product.uses:
            continue
        refusal = _refusal(product, fused, graph.target, options)
        if refusal == _CROWDED and len(product.uses) == 1 and not product.obstacle:
            crowded_out.add(product.uses[0].multiply)
        for use in product.uses:
            if not refusal:
                fused.setdefault(use.sum, use)
            if remarks and refusal:
                remarks.stopped(use.sum.site, _NAME, f"not fused: {refusal}")
            elif remarks:
                remarks.fired(use.sum.site, _NAME, "A multiply and an add as one fma.")

    for use in fused.values():
        _fuse(graph, use)
    for node in multiplies:
        if node.op is ir.fmuladd and not node.dead:
            _split(graph, node)
    if crowded_out:
        _sink_addends(graph, crowded_out, remarks)
    return fused


def _drop_idle_lanes(graph: Graph, multiplies: list[Node], options: Options) -> None:
    """The vectoriser fills lanes with `p + -0`, which would use up the fusion of `p`."""
    if options.fp_contract != "fast" or options.reproducible or graph.environment != Environment():
        return
    idle = [
        (user, multiply)
        for multiply in multiplies
        for user in multiply.users
        if user.op is ir.fadd and user.site.is_vector and any(map(_is_minus_zero, user.args))
    ]
    for total, multiply in idle:
        graph.replace(total, multiply)


def _is_minus_zero(node: Node) -> bool:
    return node.op is CONSTANT and node.value == 1 << node.type.bits - 1


def _keep_apart_what_other_blocks_compare(reading: Reading, products: Collection[Product]) -> None:
    """A softmax finds the largest `x[i] * s` in one loop, and subtracts it in the next."""
    if len(reading.function.blocks) == 1:
        return
    numbering = ArrayNumbering(reading)

    def factors(multiply: Node) -> object:
        return frozenset(map(numbering.magnitude, multiply.args[:2]))

    blocks: dict[object, set[object]] = defaultdict(set)
    for multiply in (multiply for product in products for multiply in product.compared):
        blocks[factors(multiply)].add(multiply.site.block)
    for product in products if blocks else ():
        for use in product.uses:
            comparing = blocks.get(factors(use.multiply), ())
            if len(comparing) > (use.multiply.site.block in comparing):
                product.obstacle = "another block compares products of the same arrays"


def _priority(product: Product) -> tuple[int, bool, int]:
    """Among equals the left operand wins, as in LLVM; an `fmuladd` comes before either.

    A product from another block comes last: fusing one that a loop had hoisted saves nothing there.
    """
    sides = [-1 if use.sum is use.multiply else use.side for use in product.uses]
    is_far = any(use.sum.site.block is not use.multiply.site.block for use in product.uses)
    return len(sides), is_far, min(sides, default=0)


def _add_uses(product: Product, multiply: Node, options: Options) -> None:
    if multiply.op is ir.fmuladd:
        product.uses.append(Use(multiply, multiply))
        return
    everywhere = options.fp_contract == "fast"
    pending = [(multiply, False)]
    while pending:
        value, negated = pending.pop()
        for user in value.users:
            if user.op is ir.fneg:
                pending.append((user, not negated))
            elif user.op not in (ir.fadd, ir.fsub):
                product.obstacle = "the product has a use that is no sum"
                product.compared += [multiply] * (user.op in _COMPARING)
            elif everywhere or "contract" in user.flags & multiply.flags:
                sides = (side for side, arg in enumerate(user.args) if arg is value)
                product.uses += (Use(user, multiply, side, negated) for side in sides)
            else:
                product.obstacle = "a use of the product lacks contract"


def has_cheap_fma(target: Target, format: Format | None) -> bool:
    """Elsewhere an fma that rounds once costs more than the multiply and the add."""
    return format not in _NEEDS_FOR_FMA or target.has(_NEEDS_FOR_FMA[format])


def _refusal(product: Product, fused: dict[Node, Use], target: Target, options: Options) -> str:
    format = product.uses[0].sum.type.format
    if options.fp_contract == "off":
        return "contraction is off"
    if not options.reproducible and not has_cheap_fma(target, format):
        return f"{target} has no {format} fma"
    if options.aggressive_fma:
        return ""
    sums = {use.sum for use in product.uses}
    if len(sums) < len(product.uses):
        return "a sum has the product on both sides"
    if any(sum in fused for sum in sums):
        return _CROWDED
    return product.obstacle


def _fuse(graph: Graph, use: Use) -> None:
    total = use.sum

    def negate(node: Node) -> Node:
        return (
            node.args[0]
            if node.op is ir.fneg
            else graph.add(ir.fneg, node.type, [node], total.site)
        )

    # An earlier fusion may have replaced a factor after the multiply died.
    left, right = (factor.current() for factor in use.multiply.args[:2])
    addend = total.args[use.addend]
    if use.negates_factor:
        left = negate(left)
    if use.negates_addend:
        addend = negate(addend)
    fma = graph.add(ir.fma, total.type, [left, right, addend], total.site, use.flags)
    graph.replace(total, fma)


def _split(graph: Graph, node: Node) -> None:
    product = graph.add(ir.fmul, node.type, node.args[:2], node.site, node.flags)
    graph.replace(
        node, graph.add(ir.fadd, node.type, [product, node.args[2]], node.site, node.flags)
    )


def _sink_addends(graph: Graph, crowded_out: set[Node], remarks: Remarks | None) -> None:
    """Under `reassoc`, `fma(a, b, c * d) + e` becomes `fma(a, b, fma(c, d, e))`, at any depth."""
    for total in graph.nodes():
        if total.op is not ir.fadd or total.dead or not total.flags >= _REGROUPING:
            continue
        for head, addend in (total.args, total.args[::-1]):
            chain = _chain_from(head, total)
            if len(chain) > 1 and chain[-1] in crowded_out:
                # A partial sum may overflow where none did before.
                flags = total.flags.intersection(*(link.flags for link in chain)) - {"nnan", "ninf"}
                for link in reversed(chain):
                    addend = graph.add(
                        ir.fma, total.type, [*link.args[:2], addend], total.site, flags
                    )
                graph.replace(total, addend)
                if remarks:
                    remarks.fired(total.site, _NAME, "A sum regrouped to take in one more product.")
                break


def _chain_from(link: Node, user: Node) -> list[Node]:
    """The fmas that are only each other's addends, and the multiply that they end in."""
    chain = []
    while link.users == {user: 1} and link.site.block is user.site.block:
        if link.op not in (ir.fma, ir.fmul) or "reassoc" not in link.flags:
            break
        chain.append(link)
        if link.op is ir.fmul:
            break
        link, user = link.args[2], link
    return chain
