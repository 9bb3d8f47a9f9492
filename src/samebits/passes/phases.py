"""Run the fixed phases over a module, text to text."""

import gc
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import RLock

from samebits.ir.module import Function, Module
from samebits.ops.reading import ASM_ON_HALVES
from samebits.ops.spelling import Speller
from samebits.passes.contraction import contract
from samebits.passes.costs import packed_operations
from samebits.passes.forwarding import forward_floats
from samebits.passes.fusing_in_place import FusionsInPlace
from samebits.passes.integer_widths import widen_conversions
from samebits.passes.kernel_mode import stop_flushing, with_ieee_modes
from samebits.passes.loosening import loosen
from samebits.passes.masked_loads import loads_with_dead_fill, without_fill
from samebits.passes.minus_zeros import (
    mark_minus_zero_vectors,
    may_store_minus_zero,
    with_integer_stores,
)
from samebits.passes.options import Options
from samebits.passes.pairing import Packed, pair_lanes
from samebits.passes.text_edits import (
    edit_after_writing,
    edit_before_reading,
    edit_integers,
    unused_prefix,
)
from samebits.passes.threads import with_thread_ranges
from samebits.passes.veiling import veil
from samebits.records import Record
from samebits.rewrite.amd_profit import is_cheaper_by_lanes
from samebits.rewrite.contract_flags import keeps_contract
from samebits.rewrite.driver import Driver
from samebits.rewrite.graph import Graph, Node, Site
from samebits.rewrite.reader import FLOATING_POINT, read
from samebits.rewrite.remarks import Remark, Remarks
from samebits.rewrite.rule import Phase, Rule
from samebits.rewrite.writer import stale_sites, write
from samebits.rules import rule_index
from samebits.targets import PTX_NEEDED, Feature, Isa, PtxVersion, Target

# A forked child takes a new lock: the old one may be held by a thread that it does not have.
_turns = [RLock()]
os.register_at_fork(after_in_child=lambda: _turns.append(RLock()))


class Transformed(Record):
    text: str
    remarks: tuple[Remark, ...]
    min_ptx: PtxVersion | None
    """The oldest PTX that the target and our rewrites allow; None on AMD."""


def transform(text: str, target: Target, options: Options | None = None) -> Transformed:
    """Rewrite valid LLVM IR of any version from 14 to 24. What no rule touches keeps its text."""
    with _alone():
        if target.isa is Isa.PTX and ASM_ON_HALVES.search(text):
            return _transform_with_asm(text, target, options or Options())
        return _transform(text, target, options or Options())


@contextmanager
def _alone() -> Iterator[None]:
    """Operations and rules are made on first use and known by identity, so threads take turns.

    A graph is many small cycles that all live to the end; collecting meanwhile is quadratic.
    """
    with _turns[-1]:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_collecting:
                gc.enable()


def _transform_with_asm(text: str, target: Target, options: Options) -> Transformed:
    """Inline PTX is read on trial, and stays as it was on each line where nothing came of that."""
    from samebits.passes.inline_ptx import with_inline_ptx_read

    everywhere = options.fp_contract == "fast"
    read_but = partial(with_inline_ptx_read, text, unused_prefix(text), fuses_everywhere=everywhere)
    idle: set[int] = set()
    trial = read_but(())
    result = _transform(trial, target, options, idle)
    if options.reproducible or (final := read_but(idle)) == trial:
        return result
    return _transform(final, target, options)


def _transform(
    text: str, target: Target, options: Options, idle_lines: set[int] | None = None
) -> Transformed:
    """`idle_lines` gains the lines that have operations, of which none was rewritten."""
    text = edit_integers(text, target, options)
    if not (options.reproducible or FLOATING_POINT.search(text)):
        return Transformed(text, (), target.min_ptx)
    edited = edit_before_reading(text, target, options)
    module = Module(forward_floats(edited))
    rewriter = _Rewriter(target.limited_to(options.ptx), options, unused_prefix(module.text))
    rewriter.idle_lines = idle_lines
    text = module.with_bodies({f: rewriter.body(f) for f in module.definitions if _is_ours(f)})
    declarations = rewriter.speller.declarations.items()
    text += "".join(f"\n{line}\n" for name, line in declarations if name not in module.functions)
    if rewriter.unflushed:
        text = with_ieee_modes(text, rewriter.unflushed)
    if rewriter.storing_zeros:
        text = with_integer_stores(text, rewriter.storing_zeros, unused_prefix(text))
    if text == module.text:
        text = edited  # forwarding only shows the rules more, and none had a use for it
    needed = [PTX_NEEDED[f] for rule in rewriter.fired for f in rule.on if f in PTX_NEEDED]
    min_ptx = target.min_ptx and max([target.min_ptx, *needed])
    return Transformed(edit_after_writing(text, target, options), tuple(rewriter.remarks), min_ptx)


def _is_ours(function: Function) -> bool:
    has_floats = FLOATING_POINT.search(function.body or "")
    return bool(has_floats) and "strictfp" not in function.header.attributes


def _is_loose(function: Function) -> bool:
    return " fast " in (function.body or "") or " reassoc " in (function.body or "")


class _Rewriter:
    """Rewrites one function at a time, and collects what concerns the whole module."""

    def __init__(self, target: Target, options: Options, prefix: str) -> None:
        self.target = target
        self.options = options
        self.may_fuse = options.fp_contract != "off"
        self.speller = Speller(prefix)
        self.remarks: list[Remark] = []
        self.fired: set[Rule] = set()
        self.unflushed: set[str] = set()
        """The functions that have given up their flushing mode."""
        self.storing_zeros: set[str] = set()
        self.idle_lines: set[int] | None = None
        self._contracting: set[Node] = set()
        """The lanes that may keep `contract`, as judged before pairing took their users."""

    def body(self, function: Function) -> str:
        options = self.options
        notes = Remarks(function) if options.remarks else None
        reading = read(function, self.target)
        graph = reading.graph
        edits_ptx = self.target.isa is Isa.PTX and not options.only_fusion
        unfilled = loads_with_dead_fill(reading) if edits_ptx else ()
        may_loosen = self.may_fuse and not (options.reproducible or options.only_fusion)
        if may_loosen and _is_loose(function):
            loosen(graph)
        if not options.only_fusion:
            veil(reading, notes, is_optimised=options.is_optimised)
        loses_minus_zero = self.target.has(Feature.AMDGCN, Feature.PACKED_F16)
        if loses_minus_zero:
            mark_minus_zero_vectors(reading)
        # A trial of inline PTX asks which lines stay as they were.
        may_stay = edits_ptx and not graph.touched and self.idle_lines is None
        fused = contract(reading, options, notes)
        in_place = FusionsInPlace(reading, fused) if may_stay and fused else None
        widen_conversions(graph, function.body or "")
        if not (options.reproducible or options.only_fusion):
            stop_flushing(graph)
        if not options.only_fusion:
            self._apply_rules(graph, notes)
        stays_paired = partial(_stays_paired, graph, packed_operations(self.target))
        keeps_flag = partial(self._keeps_contract, graph)
        edits = in_place.edits(self.speller) if in_place else {}
        body = write(reading, self.speller, stays_paired, keeps_flag, edits)
        if self.idle_lines is not None:
            lifted, stale = reading.lifted.values(), stale_sites(reading).values()
            self.idle_lines |= _lines(lifted) - _lines(stale)
        if loses_minus_zero and may_store_minus_zero(graph, body):
            self.storing_zeros.add(function.name)
        if graph.environment != function.environment:
            self.unflushed.add(function.name)
        self.remarks += notes.collect() if notes else ()
        graph.dissolve()
        return with_thread_ranges(function, without_fill(body, unfilled)) if edits_ptx else body

    def _keeps_contract(self, graph: Graph, node: Node) -> bool:
        if node.dead:
            return node in self._contracting
        return keeps_contract(graph, node, may_fuse=self.may_fuse)

    def _apply_rules(self, graph: Graph, notes: Remarks | None) -> None:
        driver = Driver(graph, notes, may_fuse=self.may_fuse)
        for phase in Phase:
            if phase is Phase.RESOLVE and not self.options.reproducible:
                continue
            index_for = partial(rule_index, self.target, graph.environment, phase)
            if phase is Phase.PACK:
                by_rule = {(kind.op, kind.type.scalar) for kind in index_for(graph.contents)}
                loose = (node for node in graph.nodes() if "afn" in node.flags)
                self._contracting = {n for n in loose if self._keeps_contract(graph, n)}
                pair_lanes(graph, packed_operations(self.target) | by_rule)
            driver.run(phase, partial(index_for, with_unavailable=notes is not None))
        self.fired |= driver.fired


def _lines(sites: Iterable[Site]) -> set[int]:
    return {site.statement.line for site in sites}


def _stays_paired(graph: Graph, packed: Packed, node: Node) -> bool:
    """A pair that was only a way to its operands goes back to scalars."""
    if node.flags and is_cheaper_by_lanes(graph, node):
        return False
    return node.site.is_vector or bool(node.history) or (node.op, node.type.scalar) in packed
