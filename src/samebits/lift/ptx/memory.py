"""Lifts loads, stores, atomics, asynchronous copies and address conversions.

Threads take turns and every access is finished at once, so cache hints do nothing.
"""

from samebits.asm.ptx.syntax import Address, Integer, Operand
from samebits.errors import InputError, Unsupported
from samebits.lift.program import (
    LOCAL_WINDOW,
    SHARED_WINDOW,
    Atomic,
    Fence,
    Load,
    Ordering,
    Reach,
    Slot,
    Space,
    Store,
)
from samebits.lift.ptx.cells import Cells
from samebits.lift.ptx.context import SINK, Context
from samebits.lift.ptx.decode import Modifiers
from samebits.semantics.ptx import TYPES, Type
from samebits.semantics.ptx.collective import ATOMIC_OPERATIONS, atomic_update
from samebits.terms import Term, bv

# A parameter whose address is taken is copied into the frame.
_SPACES = {
    "global": Space.GLOBAL,
    "const": Space.CONSTANT,
    **dict.fromkeys(("shared", "shared::cta", "shared::cluster"), Space.SHARED),
    **dict.fromkeys(("local", "param", "param::entry", "param::func"), Space.LOCAL),
}
_WINDOWS = {Space.SHARED: SHARED_WINDOW, Space.LOCAL: LOCAL_WINDOW}
_EVICTIONS = ("evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate")
_KEPT = {"volatile", "mmio", "relaxed", "acquire", "release"}
_REACHES = {"cta": Reach.BLOCK, "cluster": Reach.CLUSTER, "gpu": Reach.DEVICE, "sys": Reach.SYSTEM}
_HINTS = {
    *(*_KEPT, "weak", "acq_rel", "nc", "noftz"),
    *(*_REACHES, "ca", "cg", "cs", "lu", "cv", "wb", "wt"),
    *(f"L{level}::{policy}" for level in (1, 2) for policy in _EVICTIONS),
    *("L2::cache_hint", "L2::64B", "L2::128B", "L2::256B"),
}


def _access(context: Context) -> tuple[Modifiers, Space, int, Type]:
    modifiers = Modifiers(context.instruction)
    space = _SPACES.get(modifiers.take(_SPACES), Space.GENERIC)
    lanes, type = modifiers.lanes(), modifiers.type()
    if type.bits < 8:
        raise InputError(f"memory holds no .{type.name} values")
    return modifiers, space, lanes, type


def _has_policy(context: Context) -> int:
    return int("L2::cache_hint" in context.instruction.modifiers)


def _ordering(context: Context, *implied: str) -> Ordering:
    """`implied` are the modifiers that the instruction has without saying so."""
    words = {*context.instruction.modifiers, *implied}
    stated = (reach for word, reach in _REACHES.items() if word in words)
    return Ordering(
        next(stated, Reach.SYSTEM if "volatile" in words else Reach.DEVICE),
        acquires=not words.isdisjoint(("acquire", "acq_rel", "sc")),
        releases=not words.isdisjoint(("release", "acq_rel", "sc")),
        is_sequential="sc" in words,
    )


def _strength(context: Context) -> tuple[bool, Ordering | None]:
    """Whether a load or store is volatile, and its ordering.

    LLVM also spells a volatile atomic access as a relaxed, acquiring or releasing one.
    """
    is_weak = _KEPT.isdisjoint(context.instruction.modifiers)
    return (False, None) if is_weak else (True, _ordering(context))


def fence(context: Context) -> None:
    """`membar` is `fence.sc`."""
    words = context.instruction.modifiers
    if context.instruction.opcode == "membar":
        implied = ["sc"]
    else:
        implied = ["acq_rel"] * {"acquire", "release"}.isdisjoint(words)
    is_special = any(word.startswith(("proxy", "mbarrier_init", "sync_restrict")) for word in words)
    if is_special:
        named_fence(context)
    else:
        context.step(Fence(_ordering(context, *implied)))


def named_fence(context: Context) -> None:
    instruction = context.instruction
    counts = (str(each.value) for each in instruction.operands if isinstance(each, Integer))
    context.step(Fence(name=" ".join([instruction.mnemonic, *counts])))


def _locate(context: Context, space: Space, operand: Operand) -> tuple[Space, Term]:
    """A variable's name stands for its address in whichever space the instruction uses."""
    own, address = context.address(operand)
    if own is not None and space not in (own, Space.GENERIC):
        raise InputError(f"a .{space.value} access names a variable in {own.value} memory")
    return own or space, address


def _parameter(context: Context, operand: Operand) -> tuple[Cells, int] | None:
    """The registers and the bit that `[parameter+offset]` names."""
    if not isinstance(operand, Address) or operand.base is None:
        return None
    variable = context.instruction.variable(operand.base.name)
    cells = context.storage(operand.base.name) if variable and variable.space == "param" else None
    return (cells, 8 * operand.offset) if cells else None


def _fetch(
    context: Context, space: Space, address: Term, widths: list[int], when: Term
) -> list[Term]:
    parts = [context.temporary(width) for width in widths]
    slots, instruction = tuple(map(Slot, parts)), context.instruction
    is_coherent = "nc" not in instruction.modifiers and instruction.opcode != "ldu"
    context.step(
        Load(space, address, slots, sum(widths) // 8, *_strength(context), is_coherent), when
    )
    return parts


def load(context: Context) -> None:
    modifiers, space, lanes, type = _access(context)
    destination, source, *_ = modifiers.finish(2 + _has_policy(context), ignoring=_HINTS)
    targets = context.elements(destination, lanes)
    if parameter := _parameter(context, source):
        cells, low = parameter
        values = [cells.read(low + n * type.bits, type.bits) for n in range(lanes)]
    else:
        piece = min(type.bits, 64)
        widths = [piece] * (lanes * type.bits // piece)
        parts = _fetch(context, *_locate(context, space, source), widths, bv.TRUE)
        values = bv.split(bv.concat(*parts), type.bits)
    for target, value in zip(targets, values, strict=True):
        context.write(target, value, extend=type)
    context.step()


def store(context: Context) -> None:
    modifiers, space, lanes, type = _access(context)
    destination, source, *_ = modifiers.finish(2 + _has_policy(context), ignoring=_HINTS)
    sources = context.elements(source, lanes)
    if SINK in sources:
        raise Unsupported("a store that leaves out elements")
    value = bv.concat(*(context.read(each, type, wider=True) for each in sources))
    if parameter := _parameter(context, destination):
        cells, low = parameter
        for register, part in cells.write(low, value):
            context.assign(register, part)
        context.step()
    else:
        slots = tuple(map(Slot, bv.split(value, min(type.bits, 64))))
        place = _locate(context, space, destination)
        context.step(Store(*place, slots, value.width // 8, *_strength(context)))


def atomic(context: Context) -> None:
    """`atom` and `red`. The elements of a vector are updated one by one, as the manual allows."""
    modifiers, space, lanes, type = _access(context)
    operation = modifiers.need(ATOMIC_OPERATIONS)
    returns, arguments = context.instruction.opcode == "atom", 1 + (operation == "cas")
    operands = modifiers.finish(returns + 1 + arguments + _has_policy(context), ignoring=_HINTS)
    if type.bits > 64:
        raise Unsupported(context.instruction.mnemonic)
    space, address = _locate(context, space, operands[returns])
    in_global = bv.boolean(space is Space.GLOBAL)
    if space is Space.GENERIC:
        in_global = ~_in_window(address, Space.SHARED)
    columns = [context.elements(each, lanes) for each in operands[returns + 1 :][:arguments]]
    olds = [context.temporary(type.bits) for _ in range(lanes)]
    for lane, old in enumerate(olds):
        values = [context.read(column[lane], type) for column in columns]
        update = atomic_update(operation, type, in_global, old, *values)
        context.step(
            Atomic(space, address + lane * type.bits // 8, old, update, _ordering(context))
        )
    if returns and operands[0] != SINK:
        for target, old in zip(context.elements(operands[0], lanes), olds, strict=True):
            context.write(target, old)
        context.step()


def copy(context: Context) -> None:
    """`cp.async` (9.7.9.25): bytes past the source size, or all if it is ignored, become zero."""
    modifiers = Modifiers(context.instruction)
    modifiers.need(("async",))
    if modifiers.take(("commit_group", "wait_group", "wait_all")):
        modifiers.finish(0, 1)
        named_fence(context)
        return
    modifiers.need(("shared", "shared::cta"))
    modifiers.need(("global",))
    policy = _has_policy(context)
    operands = modifiers.finish(3 + policy, 4 + policy, ignoring=_HINTS)
    context.assumptions.add("cp.async finishes at once, so a missing wait goes unnoticed")
    to = _locate(context, Space.SHARED, operands[0])[1]
    source = _locate(context, Space.GLOBAL, operands[1])[1]
    size = context.word(operands[2]).value
    if size not in (4, 8, 16):
        raise InputError("cp.async copies 4, 8 or 16 bytes")
    present = bv.const(size, 32)
    if len(operands) == 4 + policy:
        if context.is_predicate(operands[3]):
            present = bv.select(context.predicate(operands[3]), bv.const(0, 32), present)
        else:
            present = context.word(operands[3])
    whole = bv.uge(present, size)
    words = _fetch(context, Space.GLOBAL, source, [32] * (size // 4), whole)
    filled = tuple(Slot(bv.select(whole, word, bv.const(0, 32))) for word in words)
    context.step(Store(Space.SHARED, to, filled, size))
    for piece in (each for each in (8, 4, 2, 1) if each < size):
        needed, offset = ~whole & bv.ne(present & piece, 0), present & (size - 2 * piece)
        at = source + bv.resize(offset, source.width)
        (part,) = _fetch(context, Space.GLOBAL, at, [8 * piece], needed)
        context.step(
            Store(Space.SHARED, to + bv.resize(offset, to.width), (Slot(part),), piece), needed
        )


def _in_window(address: Term, space: Space) -> Term:
    return bv.eq(bv.resize(address, 64) >> 32, _WINDOWS[space] >> 32)


def convert_address(context: Context) -> None:
    modifiers = Modifiers(context.instruction)
    from_generic = modifiers.take(("to",))
    window, type = _WINDOWS.get(_SPACES[modifiers.need(_SPACES)], 0), modifiers.type()
    destination, source = modifiers.finish(2)
    if window and type.bits != 64:
        raise Unsupported("32-bit generic addresses")
    address = context.read(source, type)
    context.write(destination, address - window if from_generic else address + window)
    context.step()


def is_in_space(context: Context) -> None:
    modifiers = Modifiers(context.instruction)
    # Constant and parameter memory have no window of their own here.
    space = _SPACES[modifiers.need(("global", "local", "shared", "shared::cta", "shared::cluster"))]
    destination, source = modifiers.finish(2)
    address = context.read(source, TYPES["u64"])
    if space is Space.GLOBAL:
        inside = ~bv.any_of(_in_window(address, each) for each in _WINDOWS)
    else:
        inside = _in_window(address, space)
    context.write(destination, inside)
    context.step()


def create_policy(context: Context) -> None:
    """A cache policy is opaque, and only ever passed on as a hint."""
    for destination in context.instruction.operands[:1]:
        context.write(destination, bv.const(0, 64))
    context.step()
