"""Keep wide AMD code within its registers.

Producers write one operation for all lanes, then the next. LLVM's scheduler starts from that
order, which fills the waits best but holds every lane at once, and ours hold more than the input's.
"""

from collections import defaultdict
from itertools import accumulate

from samebits.rewrite.graph import OPAQUE, Node

_FEW_NODES = 256
_MOST_BITS = 60 * 32
"""About half of a thread's registers under clang's default workgroup. Loads take the rest."""


def is_crowded(places: dict[Node, int]) -> bool:
    """Whether too many results would be alive at one of these places."""
    if len(places) < _FEW_NODES:
        return False
    changes: dict[int, int] = defaultdict(int)
    for node, place in places.items():
        if node.op.computes:
            changes[place] += node.type.bits
            changes[max(_uses(node, places) or [place])] -= node.type.bits
    return max(accumulate(changes[place] for place in sorted(changes)), default=0) > _MOST_BITS


def _uses(node: Node, places: dict[Node, int]) -> list[int]:
    due = []
    for user in node.users:
        if user.op is OPAQUE:
            due.append(user.site.index)
        elif user in places:
            due.append(places[user])
    return due


def sink(places: dict[Node, int]) -> None:
    """Move each node down to its first use in its block, so that the lanes go one after another."""
    for node in reversed(places):
        is_local = all(is_local_use(user, node.site.block) for user in node.users)
        if is_local and node.args and node.op is not OPAQUE:
            places[node] = min(_uses(node, places), default=places[node])


def is_local_use(user: Node, block: object) -> bool:
    is_phi = user.op is OPAQUE and user.site.statement.opcode == "phi"
    return user.site.block is block and not is_phi
