"""Keep LLVM from learning more about a float than the graph shows to the repairs.

To the graph a load, a phi or the bits of an integer are new values, but the back end may find that
one is a constant or an earlier float, and so meet a faulty pattern. Each such value goes through a
step that LLVM cannot undo. The search errs towards yes, and finds next to nothing in optimised IR.
"""

from samebits.formats import F32
from samebits.ir.types import FLOAT
from samebits.ops import routines
from samebits.passes.veiling.memory import may_load_what_it_stored
from samebits.passes.veiling.sight import Sight
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.reader import Reading
from samebits.rewrite.remarks import Remarks

_NOTE = "A value that LLVM could trace back is hidden from it."


def veil(reading: Reading, remarks: Remarks | None, *, is_optimised: bool) -> None:
    """The graph must be as it was read.

    LLVM's optimiser leaves nothing to trace but loads: it unrolls after it has last looked at them.
    """
    graph = reading.graph
    if is_optimised and not (may_load_what_it_stored(graph) and Sight(reading).traces_memory()):
        return
    traced = Sight(reading).traced_operands()
    for node in graph.nodes():
        node.facts = None  # the search asked too early: simplifying will show more
    veils: dict[Node, Node] = {}
    for user in [node for node in graph.nodes() if node in traced] if traced else ():
        args = [
            _veiled(graph, arg, user, veils) if position in traced[user] else arg
            for position, arg in enumerate(user.args)
        ]
        graph.replace(user, graph.add(user.op, user.type, args, user.site, user.flags, user.value))
        if remarks:
            remarks.fired(user.site, "veil", _NOTE)


def _veiled(graph: Graph, value: Node, user: Node, veils: dict[Node, Node]) -> Node:
    """`veils` has the first for each value. Its users in other blocks get twins of that."""
    first = veils.get(value)
    key = first.args[1] if first else graph.constant(FLOAT, F32.one + len(veils))
    new = graph.add(routines.veiled, value.type, [value, key], user.site)
    if veils.setdefault(value, new) is not new:
        graph.twins[new] = veils[value]
    return new
