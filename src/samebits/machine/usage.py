"""Guess the types that a program leaves out, from what it does with the bits.

The guesses choose how a number is read or shown and which inputs are tried; they never change
what a program computes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from samebits.formats import BF16, F32, Format
from samebits.lift.order import reconverging_order, successors
from samebits.lift.program import (
    LOCAL_WINDOW,
    Atomic,
    Block,
    Call,
    Function,
    Load,
    Program,
    Return,
    Shuffle,
    Slot,
    Space,
    Special,
    Step,
    Store,
)
from samebits.machine.accesses import spans
from samebits.machine.cells import writes
from samebits.terms import Op, Term, bv, substitute, walk

_KEEPS_PLACES = {Op.NOT, Op.AND, Op.OR, Op.XOR, Op.ADD, Op.SUB, Op.SEXT}
_READS_INTEGERS = {Op.MUL, Op.UDIV, Op.UREM, Op.ULT, Op.SLT, Op.ADD, Op.SUB, Op.FROM_INT}
_YIELDS_NO_FLOAT = {Op.TO_INT, Op.FLT, Op.FEQ, Op.IS_NAN, Op.FSIGN}
_MOST_PIECES = 32
_MOST_CALLS = 64


@dataclass(eq=False)
class Use:
    """What becomes of one input, or of the buffer that it points to."""

    floats: Counter[tuple[int, Format]] = field(default_factory=Counter)  # By lowest bit.
    as_integer: bool = False
    as_address: bool = False
    element_bits: int = 64  # The narrowest load from a buffer.

    @property
    def format(self) -> Format | None:
        return next((fmt for (_, fmt), _ in self.floats.most_common(1)), None)


class _Piece(NamedTuple):
    """The bits `mask` of a value are those of `origin`, moved up by `shift`."""

    origin: Use | Format
    shift: int
    mask: int


_Flow = frozenset[_Piece]
_NOTHING: _Flow = frozenset()


def is_float_operator(term: Term) -> bool:
    return term.op >= Op.FADD


def float_result(term: Term) -> Format | None:
    """The format that a float operator yields."""
    if not is_float_operator(term) or term.op in _YIELDS_NO_FLOAT:
        return None
    fmt: Format = term.params[term.op is Op.FCONVERT]
    return fmt


class Usage:
    """Follows bits through moves, memory and calls, and twice around each loop."""

    def __init__(self, program: Program, function: Function) -> None:
        self.inputs = [Use() for _ in function.inputs]
        self.buffers = {use: Use() for use in self.inputs}
        self._written: dict[tuple[Step, Term], _Flow] = {}
        self._program = program
        self._scratch: dict[Space, _Flow] = defaultdict(frozenset)
        self._cells: dict[tuple[Space, int], _Flow] = {}  # Memory at constant addresses.
        self._calls = 0
        pairs = zip(self.inputs, function.inputs, strict=True)
        given = [_whole(use, slot.bits.width) for use, slot in pairs]
        self.results = [self._known(flow) for flow in self._follow(function, given)]

    def floats(self, step: Step, register: Term) -> dict[int, Format]:
        """The formats in a register that a step has written, by their lowest bits."""
        return self._known(self._written.get((step, register), _NOTHING))

    def _known(self, flow: _Flow) -> dict[int, Format]:
        """The floats in a value, those that it took from inputs and buffers included."""
        pieces = set(flow)
        for origin, shift, mask in flow:
            if isinstance(origin, Use) and (fmt := origin.format) and not origin.as_address:
                lows = range(0, 64, fmt.bits) if origin not in self.buffers else [0]
                pieces |= {_Piece(fmt, shift + low, mask) for low in lows}
        return _floats_in(frozenset(pieces))

    def _follow(self, function: Function, given: list[_Flow]) -> list[_Flow]:
        flows = {slot.bits: flow for slot, flow in zip(function.inputs, given, strict=False)}
        for address, value in function.presets:
            self._cells[Space.CONSTANT, address] = self._flow(value, flows)
        constants = {}
        if Special.FRAME in function.specials:
            constants[function.specials[Special.FRAME]] = bv.const(self._calls << 16, 32)
        results = [_NOTHING] * len(function.signature.result)
        blocks = reconverging_order(function.blocks)
        place = {block.label: number for number, block in enumerate(blocks)}
        loops = any(place[to] <= place[each.label] for each in blocks for to in successors(each))
        merged = _written_in_several(blocks, flows)
        arriving: dict[str, dict[Term, _Flow]] = defaultdict(dict)
        arriving[blocks[0].label] = dict(flows)
        for block in blocks * (1 + loops):
            flows |= {each: arriving[block.label].get(each, _NOTHING) for each in merged}
            for step in block.steps:
                written = {to: self._flow(term, flows, to) for to, term in step.assignments}
                written |= self._effect(step, flows, constants)
                _fold(step, constants)
                flows |= written
                self._written |= {(step, to): flow for to, flow in written.items()}
            for state in (arriving[label] for label in successors(block)):
                state |= {
                    each: _union([flows[each], state.get(each, _NOTHING)])
                    for each in merged
                    if flows[each]
                }
            if isinstance(block.terminator, Return):
                returned = [self._flow(slot.bits, flows) for slot in block.terminator.values]
                results = [old | new for old, new in zip(results, returned, strict=False)]
        return results

    def _effect(
        self, step: Step, flows: dict[Term, _Flow], constants: dict[Term, Term]
    ) -> dict[Term, _Flow]:
        match effect := step.effect:
            case Load(space, address, results):
                buffers = self._buffers_at(self._flow(address, flows))
                loaded = {}
                for slot, cell in zip(results, _cells(effect, results, constants), strict=True):
                    width = slot.bits.width
                    loaded[slot.bits] = _union(_whole(buffer, width) for buffer in buffers)
                    if not buffers:
                        loaded[slot.bits] = self._cells.get(cell, self._scratch[space])
                    for buffer in buffers:
                        buffer.element_bits = min(buffer.element_bits, width)
                return loaded
            case Store(space, address, values):
                stored = [self._flow(slot.bits, flows) for slot in values]
                self._note_stored(self._flow(address, flows), _union(stored))
                cells = zip(_cells(effect, values, constants), stored, strict=True)
                self._cells |= {cell: flow for cell, flow in cells if cell[0] is Space.LOCAL}
                if space in (Space.SHARED, Space.LOCAL):
                    self._scratch[space] = _union([self._scratch[space], *stored])
            case Atomic(_, address, _, update):
                self._note_stored(self._flow(address, flows), self._flow(update, flows))
            case Shuffle(values, _, results):
                moved = zip(results, values, strict=True)
                return {to.bits: self._flow(value.bits, flows) for to, value in moved}
            case Call(name, arguments, results) if name in self._program.functions:
                self._calls += 1
                if self._calls <= _MOST_CALLS:
                    given = [self._flow(slot.bits, flows) for slot in arguments]
                    returned = self._follow(self._program.functions[name], given)
                    return {to.bits: flow for to, flow in zip(results, returned, strict=False)}
        return {} if effect is None else dict.fromkeys(writes(effect, False), _NOTHING)

    def _buffers_at(self, address: _Flow) -> list[Use]:
        buffers = []
        for origin, shift, mask in address:
            if isinstance(origin, Use):
                is_base = origin in self.buffers and shift == 0 and mask >> 32 != 0
                origin.as_address |= is_base or origin not in self.buffers
                buffers += [self.buffers[origin]] if is_base else []
        return buffers

    def _note_stored(self, address: _Flow, stored: _Flow) -> None:
        for buffer in self._buffers_at(address):
            buffer.floats.update(self._known(stored).items())

    def _flow(self, root: Term, flows: dict[Term, _Flow], to: Term | None = None) -> _Flow:
        found: dict[Term, _Flow] = {}
        for term in walk([root]):
            args = [found[arg] for arg in term.args]
            if term.op is Op.VAR:
                found[term] = flows.get(term, _NOTHING)
            elif term.op is Op.SELECT and term.args[2] is to:
                found[term] = args[1]  # A masked write: the old value is another matter.
            else:
                _note_reading(term, args)
                found[term] = _through(term, args)
        return found[root]


def _written_in_several(blocks: Sequence[Block], inputs: Iterable[Term]) -> list[Term]:
    """The registers whose content depends on the path taken. Flags carry no floats."""
    counts = Counter(list(inputs))
    for block in blocks:
        written = {to for step in block.steps for to, _ in step.assignments}
        written.update(*(writes(step.effect, False) for step in block.steps if step.effect))
        counts.update(written)
    return [register for register, count in counts.items() if count > 1 and register.width > 1]


def _fold(step: Step, constants: dict[Term, Term]) -> None:
    """Keep track of the registers that hold constants."""
    values = substitute([term for _, term in step.assignments], constants)
    for (register, _), value in zip(step.assignments, values, strict=True):
        constants.pop(register, None)
        constants |= {} if value.value is None else {register: value}
    for register in writes(step.effect, False) if step.effect else ():
        constants.pop(register, None)


def _cells(
    access: Load | Store, slots: Sequence[Slot], constants: dict[Term, Term]
) -> list[tuple[Space, int]]:
    """Where each slot is, if that is a constant place in the stack or in constant memory."""
    address = substitute([access.address], constants)[0].value
    if address is None or access.space is Space.SHARED:
        return [(Space.GENERIC, 0)] * len(slots)
    is_local = access.space is Space.LOCAL or address >> 32 == LOCAL_WINDOW >> 32
    place = (Space.LOCAL, address % (1 << 32)) if is_local else (Space.CONSTANT, address)
    return [(place[0], place[1] + span.start) for _, span in spans(slots)]


def _note_reading(term: Term, args: list[_Flow]) -> None:
    # A NaN's sources are read elsewhere. Its number may be bare bits, as of a widened bf16.
    for origin, shift, mask in _union(args[:1] if term.op is Op.NAN else args):
        if not isinstance(origin, Use):
            continue
        if term.op in _READS_INTEGERS:
            origin.as_integer = True
        elif is_float_operator(term):
            fmt = term.params[0]
            if mask >> (fmt.bits - 2) & 1:
                is_widened = fmt == F32 and not mask & 0xFFFF
                origin.floats[(16 - shift, BF16) if is_widened else (-shift, fmt)] += 1


def _through(term: Term, args: list[_Flow]) -> _Flow:
    if fmt := float_result(term):
        return _whole(fmt, fmt.bits)
    if term.op is Op.EXTRACT:
        return _moved(args[0], -term.params[0], term.width)
    if term.op is Op.CONCAT:
        low, flows = 0, []
        for arg, flow in zip(term.args, args, strict=True):
            flows.append(_moved(flow, low, term.width))
            low += arg.width
        return _union(flows)
    if term.op is Op.SELECT:
        return _union(args[1:])
    if term.op in (Op.MUL, Op.SHL):  # A scaled index is still an index, but no longer a base.
        return _moved(_union(args), 1, term.width)
    return _union(args) if term.op in _KEEPS_PLACES else _NOTHING


def _whole(origin: Use | Format, width: int) -> _Flow:
    return frozenset([_Piece(origin, 0, (1 << width) - 1)])


def _moved(flow: _Flow, by: int, width: int) -> _Flow:
    moved = (
        _Piece(origin, shift + by, (mask << by if by > 0 else mask >> -by) & ((1 << width) - 1))
        for origin, shift, mask in flow
    )
    return frozenset(piece for piece in moved if piece.mask)


def _union(flows: Iterable[_Flow]) -> _Flow:
    union = _NOTHING.union(*flows)
    return union if len(union) <= _MOST_PIECES else _NOTHING


def _floats_in(flow: _Flow) -> dict[int, Format]:
    found: dict[int, Format] = {}
    for origin, shift, mask in sorted(flow, key=lambda piece: (piece.mask, piece.shift)):
        if isinstance(origin, Format):
            fmt = origin
            own = (mask >> shift if shift > 0 else mask << -shift) & ((1 << fmt.bits) - 1)
            if own >> (fmt.bits - 2) & 1 and own.bit_count() > fmt.exponent_bits:
                is_narrowed = fmt == F32 and not own & 0xFFFF
                low = shift + 16 * is_narrowed
                found |= {low: BF16 if is_narrowed else fmt} if low >= 0 else {}
    return found
