"""Choose the order of AMD code, from which LLVM's scheduler seldom strays.

One operation for all lanes and then the next fills the waits best, but holds every lane at once.
One lane after another holds least. So wide code goes by a few lanes at a time.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate

from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.targets import Feature

Places = dict[Node, int]
"""The statement that each node goes before, in the order of writing."""

_FEW_NODES = 256
_MOST_BITS = 60 * 32
"""About half of a thread's registers under clang's default workgroup. Loads take the rest."""
_WINDOW = 64
"""How many operations of wide code are interleaved. More cost registers, and gain little."""


def arranged(graph: Graph, places: Places) -> Places:
    if _is_crowded(places):
        _sink(places)
    return _interleaved(graph, places) if graph.target.has(Feature.FORWARDING_HAZARDS) else places


def _interleaved(graph: Graph, places: Places) -> Places:
    """Between two opaque statements, each window of neighbours goes by depth."""
    stops = [node.site.index for node in graph.opaque]
    size = _WINDOW if len(places) >= _FEW_NODES else _FEW_NODES
    ordered: Places = {}
    depths: dict[Node, int] = {}
    stop, room = -1, 0
    for node in sorted(places, key=places.__getitem__):
        if places[node] > stop or not room:
            ordered |= dict.fromkeys(sorted(depths, key=depths.__getitem__), stop)
            depths, stop, room = {}, stops[bisect_left(stops, places[node])], size
        depth = 0
        for arg in node.args:
            if arg in depths and depths[arg] > depth:
                depth = depths[arg]
        depths[node] = depth + node.op.computes
        room -= node.op.computes
    return ordered | dict.fromkeys(sorted(depths, key=depths.__getitem__), stop)


def _is_crowded(places: Places) -> bool:
    """Whether too many results would be alive at one of these places."""
    if len(places) < _FEW_NODES:
        return False
    changes: dict[int, int] = defaultdict(int)
    for node, place in places.items():
        if node.op.computes:
            changes[place] += node.type.bits
            changes[max(_uses(node, places) or [place])] -= node.type.bits
    return max(accumulate(changes[place] for place in sorted(changes)), default=0) > _MOST_BITS


def _uses(node: Node, places: Places) -> list[int]:
    due = []
    for user in node.users:
        if user.op is OPAQUE:
            due.append(user.site.index)
        elif user in places:
            due.append(places[user])
    return due


def _sink(places: Places) -> None:
    """Move each node down to its first use in its block, so that the lanes go one after another."""
    for node in reversed(places):
        is_local = all(is_local_use(user, node.site.block) for user in node.users)
        if is_local and node.args and node.op is not OPAQUE:
            places[node] = min(_uses(node, places), default=places[node])


def is_local_use(user: Node, block: object) -> bool:
    is_phi = user.op is OPAQUE and user.site.statement.opcode == "phi"
    return user.site.block is block and not is_phi
