"""Write a rewritten graph back as the body of its function.

A region that nothing touched keeps its text. Any other is written anew from the graph, between
the opaque statements, which keep their order.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping

from samebits.ir.body import Statement, renamed
from samebits.ir.flags import without_flags
from samebits.ops import spelling
from samebits.ops.spelling import Operand, Speller
from samebits.rewrite.graph import OPAQUE, Node, Site
from samebits.rewrite.hazards import wait_before
from samebits.rewrite.ordering import arranged, is_local_use
from samebits.rewrite.reader import Reading
from samebits.targets import Isa

_CONTRACT = frozenset({"contract"})


_Test = Callable[[Node], bool]


def write(
    reading: Reading,
    speller: Speller,
    stays_paired: _Test,
    keeps_contract: _Test,
    edits: Mapping[Statement, str],
) -> str:
    """The new body, with `contract` stripped so that nothing after us may fuse a product."""
    texts = _Writer(reading, speller, stays_paired, keeps_contract).texts()
    return reading.function.edited_body({**texts, **edits})


class _Writer:
    def __init__(
        self, reading: Reading, speller: Speller, stays_paired: _Test, keeps_contract: _Test
    ) -> None:
        self.reading = reading
        self.speller = speller
        self.stays_paired = stays_paired
        self.keeps_contract = keeps_contract
        self.stale = stale_sites(reading)
        leaves = reading.leaves.values() if self.stale else ()
        self.operands = {n: Operand(n.type, str(n.value)) for n in leaves if n.users}
        self.new_names: dict[str, str] = {}

    def texts(self) -> dict[Statement, str]:
        before = self._spell_stale_regions() if self.stale else {}
        texts, stale, is_unchanged = {}, self.stale, self.new_names.keys().isdisjoint
        for site in self.reading.sites:
            statement = site.statement
            if statement.name in stale:
                texts[statement] = before.get(site.index, "")
                continue
            text = statement.text
            if "contract" in text or "fast" in text:
                text = self._without_contract(statement)
            if not is_unchanged(statement.names):
                text = renamed(text, self.new_names)
            if text is not statement.text or site.index in before:
                texts[statement] = before.get(site.index, "") + text
        return texts

    def _without_contract(self, statement: Statement) -> str:
        lifted = self.reading.lifted.get(statement.name or "")
        is_kept = lifted and all(map(self.keeps_contract, lifted.lanes))
        return statement.text if is_kept else without_flags(statement.text, _CONTRACT)

    def _spell_stale_regions(self) -> dict[int, str]:
        """The new text to go before each statement."""
        sites, speller = self.reading.sites, self.speller
        exports = self._exports()
        due: dict[int, list[Node | str]] = defaultdict(list)
        for node, place in self._places({node for node, _ in exports.values()}).items():
            due[place if place > 0 else 0].append(node)
        for name, (_, place) in exports.items():
            due[place].append(name)
        before, block = {}, None
        for place in sorted(due):
            if sites[place].block is not block:
                block = sites[place].block
                speller.start_block()
            for each in due[place]:
                if isinstance(each, Node):
                    self.operands[each] = self._spell(each)
                else:
                    speller.location = self.stale[each].statement.location
                    self.new_names[each] = speller.name(self.operands[exports[each][0]])
            if speller.lines:
                before[place] = "\n  ".join(speller.lines) + "\n  "
                speller.lines.clear()
        body = self.reading.function.body or ""
        if "#dbg_" in body or "llvm.dbg." in body:
            self._name_debug_values()
        return before

    def _exports(self) -> dict[str, tuple[Node, int]]:
        """For each stale name that an opaque statement uses: its node, and where it is due."""
        ends = {site.block: site.index for site in self.reading.sites}
        exports: dict[str, tuple[Node, int]] = {}
        for user, names in self.reading.used_names.items():
            for name, node in zip(names, user.args, strict=True):
                if name in self.stale:
                    home = self.stale[name].block
                    due = user.site.index if is_local_use(user, home) else ends[home]
                    exports[name] = node, min(due, exports.get(name, (node, due))[1])
        return exports

    def _places(self, needed: set[Node]) -> dict[Node, int]:
        """The statement that each needed node goes before, operands first.

        That is its own site, or later if an operand is not ready, or earlier if a user is due.
        """
        nodes = []
        for node in reversed(self.reading.graph.nodes()):
            if node in needed:
                needed.update(node.args)
                nodes.append(node)
        places: dict[Node, int] = {}
        for node in reversed(nodes):
            block, place = node.site.block, node.site.index
            for arg in node.args:
                ready = places[arg] if arg.op is not OPAQUE else arg.site.index + 1
                if ready > place and arg.site.block is block:
                    place = ready
            places[node] = place
        for node in nodes:
            for user in node.users:
                due = user.site.index if user.op is OPAQUE else places.get(user)
                if due is not None and due < places[node] and is_local_use(user, node.site.block):
                    places[node] = due
        graph = self.reading.graph
        return arranged(graph, places) if graph.target.isa is Isa.AMDGCN else places

    def _spell(self, node: Node) -> Operand:
        op, flags = node.op, node.flags
        operands = []
        for arg in node.args:
            operands.append(self.operands[arg])
        if not op.computes:
            return spelling.structure(op, node.type, operands, node.value)
        self.speller.location = node.site.statement.location
        return self.speller.apply(
            op,
            node.type,
            operands,
            flags - _CONTRACT if "contract" in flags and not self.keeps_contract(node) else flags,
            by_lanes=node.type.is_vector and not self.stays_paired(node),
            asm_prefix=wait_before(self.reading.graph, node) if op.constraints else "",
        )

    def _name_debug_values(self) -> None:
        """Debug records are no uses: they follow a value that is still there, or say it is gone."""
        records = (site.statement for site in self.reading.sites if site.statement.is_debug)
        for name in (name for record in records for name in record.uses()):
            if name in self.stale and name not in self.new_names:
                lifted = self.stale[name]
                kept = self.operands.get(lifted.lanes[0].current())
                is_whole = kept is not None and kept.type is lifted.type
                self.new_names[name] = (kept.text if kept and is_whole else "") or "poison"


def stale_sites(reading: Reading) -> dict[str, Site]:
    graph = reading.graph
    if not graph.touched:
        return {}
    find = graph.regions.find
    touched = set(map(find, {site.region for site in graph.touched}))
    members = {site.region for site in reading.lifted.values()}
    stale = {member for member in members if find(member) in touched}
    return {name: site for name, site in reading.lifted.items() if site.region in stale}
