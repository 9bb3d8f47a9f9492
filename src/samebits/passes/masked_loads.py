"""Drop the fill of a masked load where no thread can see it.

Triton's loads are inline PTX that fills the registers, and then loads if the mask holds. The fill
is dead if all that comes of the value is stored, or selected, under the same mask.
"""

import re
from collections.abc import Collection, Iterator

from samebits.ir.types import FLOAT
from samebits.ops import ir
from samebits.ops.op import LANE
from samebits.patterns import regex
from samebits.rewrite.graph import OPAQUE, Node
from samebits.rewrite.reader import Reading

_CALL = r'(?:tail )?call [^"\n]*asm sideeffect "'
_FILL = r"(?:mov\.[ub]\d+ \$\d+, [$\w]+;\\0A\\09)*"
_CONSTRAINTS = r"[=chrl\d,]+"
_MASK = r',b"\([^\n;]*, i1 (?P<mask>%[\w.]+)\)'
_LOAD = regex(
    rf"(?P<head>(?P<name>%[\w.]+) = {_CALL}){_FILL}"
    r'(?P<access>@\$\d+ ld\.global[\w.:]* \{(?P<loaded>[$\d, ]+)\}(?P<address>[^";]*);", ")'
    rf"(?P<constraints>{_CONSTRAINTS})(?={_MASK})"
)
_STORE = regex(rf'{_CALL}@\$\d+ st\.global[^";]*;", "{_CONSTRAINTS}{_MASK}')
_MOVES = ("extractvalue", "bitcast")
_SCALING = tuple(f"nvvm.{name}." for name in ("div", "ex2", "lg2", "sqrt", "rsqrt"))
_FEWEST_LOADS = 2
"""ptxas jumps over a lone load without a fill, which costs as much."""

_Masks = frozenset[Node]
_NONE: _Masks = frozenset()


def loads_with_dead_fill(reading: Reading) -> set[str]:
    """Their names. Call it before any rule has run."""
    masks = dict(_early_loads(reading))
    if len(masks) < _FEWEST_LOADS:
        return set()
    guards = _guards(reading, frozenset(masks.values()))
    dead = {str(load.value) for load, mask in masks.items() if mask in guards[load]}
    return dead if len(dead) >= _FEWEST_LOADS else set()


def without_fill(body: str, names: Collection[str]) -> str:
    def edit(load: re.Match[str]) -> str:
        if load["name"] not in names:
            return load[0]
        # An input that is tied to an output is a fill too.
        given = load["constraints"].split(",")
        untied = (given[int(each)][1:] if each.isdecimal() else each for each in given)
        return load["head"] + load["access"] + ",".join(untied)

    return _LOAD.sub(edit, body) if names else body


def _early_loads(reading: Reading) -> Iterator[tuple[Node, Node]]:
    """Those before any store, barrier or branch: without a fill, registers live from the start.

    ptxas makes branches of loads under one mask with no new address between them.
    """
    just_used = _NONE
    for node in reading.graph.opaque:
        statement = node.site.statement
        if not statement.name:
            return
        if statement.opcode == "getelementptr":
            just_used = _NONE
        load = _LOAD.match(statement.text)
        if load and _is_plain(load):
            masks = _mask_of(reading, load)
            yield from ((node, mask) for mask in masks - just_used)
            just_used = masks


def _is_plain(load: re.Match[str]) -> bool:
    """It loads every output, and reads none."""
    outputs = {f"${index}" for index in range(load["constraints"].count("="))}
    loaded, read = (set(re.findall(r"\$\d+", load[part])) for part in ("loaded", "address"))
    return loaded == outputs and read.isdisjoint(outputs)


def _mask_of(reading: Reading, access: re.Match[str] | None) -> _Masks:
    lifted = access and reading.lifted.get(access["mask"])
    return frozenset(lifted.lanes) if lifted else _NONE


def _updates_in_place(user: Node, node: Node, masks: _Masks) -> bool:
    """ptxas scales a loaded f32 under a predicate, but without a fill it needs a select as well."""
    is_scaled = user.op.name.startswith(_SCALING) and ".ftz" not in user.op.name
    is_arm = user.op is ir.select and user.args[0] not in masks
    if node.type is not FLOAT or not (is_scaled or is_arm):
        return False
    while node.op in (ir.bitcast, LANE):
        node = node.args[0]
    return node.op is OPAQUE


def _guards(reading: Reading, masks: _Masks) -> dict[Node, _Masks]:
    """For each node, those of `masks` that hold wherever its value is seen."""
    graph = reading.graph
    by_name: dict[str, list[Node]] = {}
    guards: dict[Node, _Masks] = {}
    for node in graph.opaque:
        statement = node.site.statement
        for name in statement.uses():
            by_name.setdefault(name, []).append(node)
        if not statement.name:
            guards[node] = _mask_of(reading, _STORE.match(statement.text))

    def through(user: Node, node: Node) -> _Masks:
        statement = user.site.statement
        if user.op is OPAQUE and statement.name and statement.opcode not in _MOVES:
            return _NONE
        if _updates_in_place(user, node, masks):
            return _NONE
        is_chosen = user.op is ir.select and node not in user.args[::2]
        return guards.get(user, _NONE) | {user.args[0]} if is_chosen else guards.get(user, _NONE)

    named = (node for node in graph.opaque if node.value)
    operands_first = sorted((*named, *graph.nodes()), key=lambda node: node.site.index)
    for node in reversed(operands_first):
        users = [*node.users, *by_name.get(str(node.value), ())]
        guards[node] = masks.intersection(*(through(user, node) for user in users))
    return guards
