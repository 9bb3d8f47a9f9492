"""Run the fixed phases over a module, text to text."""

import gc
import re
from functools import partial

from samebits.formats import Environment
from samebits.ir.module import Function, Module
from samebits.ops.spelling import Speller
from samebits.passes.contraction import contract
from samebits.passes.costs import packed_operations
from samebits.passes.foreign import without_foreign_declarations
from samebits.passes.forwarding import forward_floats
from samebits.passes.integer_widths import widen_conversions
from samebits.passes.kernel_mode import stop_flushing, with_ieee_modes
from samebits.passes.masked_loads import loads_with_dead_fill, without_fill
from samebits.passes.neighbours import join_neighbours
from samebits.passes.options import Options
from samebits.passes.pairing import Packed, pair_lanes
from samebits.passes.reflection import resolve_reflection
from samebits.passes.threads import with_thread_ranges
from samebits.passes.unbundling import unbundle
from samebits.records import Record
from samebits.rewrite.contract_flags import keeps_contract
from samebits.rewrite.driver import Driver
from samebits.rewrite.graph import Node
from samebits.rewrite.reader import Reading, read
from samebits.rewrite.remarks import Remark, Remarks
from samebits.rewrite.risks.kinds import lacks_16_bit_registers
from samebits.rewrite.rule import Phase, Rule
from samebits.rewrite.writer import write
from samebits.rules import rule_index
from samebits.targets import PTX_NEEDED, Isa, PtxVersion, Target

_VARIABLE_DIVISOR = re.compile(r"= [su](?:div|rem) .*, %")
_FLOATING_POINT = re.compile(r"half|float|double")


class Transformed(Record):
    text: str
    remarks: tuple[Remark, ...]
    min_ptx: PtxVersion | None
    """The oldest PTX that the target and our rewrites allow; None on AMD."""


def transform(text: str, target: Target, options: Options | None = None) -> Transformed:
    """Rewrite valid LLVM IR of any version from 14 to 24. What no rule touches keeps its text."""
    options = options or Options()
    if target.isa is Isa.AMDGCN and not options.only_fusion and _VARIABLE_DIVISOR.search(text):
        from samebits.passes.short_division import without_short_divisions

        text = without_short_divisions(text, _unused_prefix(text))
    if not (options.reproducible or _FLOATING_POINT.search(text)):
        return Transformed(text, (), target.min_ptx)
    # A graph is many small cycles that all live to the end; collecting meanwhile is quadratic.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _transform(text, target, options)
    finally:
        if was_collecting:
            gc.enable()


def _transform(text: str, target: Target, options: Options) -> Transformed:
    module = Module(_prepared(text, target, options))
    speller = Speller(_unused_prefix(module.text))
    usable = target.limited_to(options.ptx)
    bodies = {}
    remarks: list[Remark] = []
    fired: set[Rule] = set()
    unflushed = set()
    for function in filter(_is_ours, module.definitions):
        notes = Remarks(function) if options.remarks else None
        reading = read(function, usable)
        bodies[function] = _rewrite(reading, options, speller, notes, fired)
        if reading.graph.environment != function.environment:
            unflushed.add(function.name)
        remarks += notes.collect() if notes else ()
        reading.graph.dissolve()
    added = (line for name, line in speller.declarations.items() if name not in module.functions)
    text = module.with_bodies(bodies) + "".join(f"\n{line}\n" for line in added)
    text = with_ieee_modes(text, unflushed) if unflushed else text
    if lacks_16_bit_registers(target) and not options.only_fusion:
        from samebits.passes.carrying import carry_as_integers

        text = carry_as_integers(text, _unused_prefix(text))
    needed = [PTX_NEEDED[f] for rule in fired for f in rule.on if f in PTX_NEEDED]
    min_ptx = target.min_ptx and max([target.min_ptx, *needed])
    return Transformed(without_foreign_declarations(text), tuple(remarks), min_ptx)


def _prepared(text: str, target: Target, options: Options) -> str:
    """Edits to the text that let the graph see more. All keep the line numbers."""
    if target.isa is Isa.PTX:
        text = resolve_reflection(text, target)
    if options.reproducible:
        from samebits.passes.reproducible import settle  # a cold command should not wait for it

        text = settle(text, rule_index(target, Environment(), Phase.RESOLVE))
    if target.isa is Isa.AMDGCN and not options.only_fusion:
        text = join_neighbours(text, _unused_prefix(text))
    always = options.reproducible or lacks_16_bit_registers(target)
    text = unbundle(text, target, _unused_prefix(text), always=always)
    return forward_floats(text)


def _is_ours(function: Function) -> bool:
    has_floats = _FLOATING_POINT.search(function.body or "")
    return bool(has_floats) and "strictfp" not in function.header.attributes


def _rewrite(
    reading: Reading,
    options: Options,
    speller: Speller,
    remarks: Remarks | None,
    fired: set[Rule],
) -> str:
    unfilled = () if options.only_fusion else loads_with_dead_fill(reading)
    graph, target = reading.graph, reading.graph.target
    contract(reading, options, remarks)
    widen_conversions(graph, reading.function.body or "")
    if not options.reproducible:
        stop_flushing(graph)
    driver = Driver(graph, remarks, may_fuse=options.fp_contract != "off")
    for phase in [] if options.only_fusion else list(Phase)[not options.reproducible :]:
        index_for = partial(rule_index, target, graph.environment, phase)
        if phase is Phase.PACK:
            by_rule = {(op, type.scalar) for op, type in index_for(graph.contents)}
            pair_lanes(graph, packed_operations(target) | by_rule)
        driver.run(phase, partial(index_for, with_unavailable=remarks is not None))
    fired |= driver.fired
    stays_paired = partial(_stays_paired, packed_operations(target))
    body = write(
        reading, speller, stays_paired, partial(keeps_contract, graph, may_fuse=driver.may_fuse)
    )
    return (
        body
        if options.only_fusion
        else with_thread_ranges(reading.function, without_fill(body, unfilled))
    )


def _stays_paired(packed: Packed, node: Node) -> bool:
    """A pair that was only a way to its operands goes back to scalars."""
    return node.site.is_vector or bool(node.history) or (node.op, node.type.scalar) in packed


def _unused_prefix(text: str) -> str:
    longest = max(re.findall(r'%"?(sb_*)\.', text), key=len, default=None)
    return f"%{longest}_." if longest else "%sb."
