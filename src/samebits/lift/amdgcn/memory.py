"""Lift loads, stores and atomics: scalar, global, flat, scratch, buffer and LDS."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from samebits.asm.amdgcn.syntax import Instruction, Operand, Register, Symbol
from samebits.errors import Unsupported
from samebits.lift.amdgcn.wave import (
    UnknownInstruction,
    Wave,
    allow_only,
    number,
    operands_of,
    register_of,
)
from samebits.lift.program import Atomic, Load, Slot, Space, Store
from samebits.semantics.amdgcn.meaning import Type
from samebits.semantics.amdgcn.memory import ADDS_THREAD_ID, atomic_update, buffer_pieces
from samebits.terms import Term, bv

PREFIXES = ("s_load_", "global_", "flat_", "scratch_", "buffer_", "ds_")

_CACHE_POLICIES = {"glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th", "scope"}
_MODIFIERS = frozenset({"offset", "offset0", "offset1", "offen", "idxen", *_CACHE_POLICIES})
_TRANSFER = re.compile(r"\w+?_(load|read|store|write)(2|_2addr)?(st64|_stride64)?_(\w+)")
_SIZE = re.compile(
    r"(d16_(?:hi_)?)?(?:([us]?)(byte|short)|dword(?:x(\d+))?|([bui])(\d+))(_d16(?:_hi)?)?"
)
_ATOMIC = re.compile(
    r"(?:\w+_atomic|ds)_(?:pk_)?([a-z]+)(?:_num)?(_rtn)?(?:_(x2)|_((?:bf|[biuf])\d+))?"
)
_OFF = Symbol("off")
_DOUBLE = Type(64)


class _Shape(NamedTuple):
    widths: tuple[int, ...]
    signed: bool = False
    half: int | None = None
    """The first bit of the register half that a d16 instruction moves."""


class _Piece(NamedTuple):
    words: slice
    space: Space
    address: Term
    guard: Term


_Locate = Callable[[Sequence[int]], list[_Piece]]


def lift_memory(wave: Wave, instruction: Instruction) -> None:
    allow_only(instruction, _MODIFIERS)
    opcode = instruction.opcode
    if transfer := _TRANSFER.fullmatch(opcode):
        loads, shape = transfer[1] in ("load", "read"), _shape(transfer[4])
        if opcode.startswith("s_"):
            _scalar_load(wave, instruction, shape)
        elif transfer[2]:
            _two_addresses(wave, instruction, shape, loads, stride=64 if transfer[3] else 1)
        else:
            data, *address = _data_first(instruction, 0 if loads else 1)
            pieces = _locator(wave, instruction, address)([width // 8 for width in shape.widths])
            (_load if loads else _store)(wave, register_of(data), shape, pieces)
    elif atomic := _ATOMIC.fullmatch(opcode):
        _atomic(wave, instruction, atomic)
    else:
        raise UnknownInstruction


def _shape(suffix: str) -> _Shape:
    found = _SIZE.fullmatch(suffix)
    if not found:
        raise UnknownInstruction
    before, sign, word, count, letter, bits, after = found.groups()
    width = {"byte": 8, "short": 16}.get(word) or int(bits or 32 * int(count or 1))
    if width not in (8, 16) and (width % 32 or not 32 <= width <= 512):
        raise UnknownInstruction
    half = 16 * ("hi" in (before or after)) if before or after else None
    return _Shape((32,) * (width // 32) or (width,), sign == "s" or letter == "i", half)


def _data_first(instruction: Instruction, position: int) -> list[Operand]:
    operands = list(instruction.operands)
    if len(operands) < 2:
        raise Unsupported("too few operands")
    position = 0 if instruction.opcode.startswith("buffer_") else position
    return [operands.pop(position), *operands]


def _locator(wave: Wave, instruction: Instruction, operands: Sequence[Operand]) -> _Locate:
    family, offset = instruction.opcode.partition("_")[0], number(instruction, "offset")
    if len(operands) != {"buffer": 3, "global": 2, "scratch": 2}.get(family, 1):
        raise Unsupported("these address operands")
    if family == "buffer":
        return _buffer_locator(wave, instruction, *operands)
    given = [operand for operand in operands if operand.value != _OFF]
    if family in ("ds", "scratch"):
        space = Space.SHARED if family == "ds" else Space.LOCAL
        address = sum(map(wave.read, given), bv.const(offset, 32))
    else:
        space = Space.GLOBAL if family == "global" else Space.GENERIC
        if not given:
            raise Unsupported("these address operands")
        address = wave.read(given[-1], _DOUBLE) + offset
        if len(given) == 2:
            address += bv.zext(wave.read(given[0]), 64)
    return lambda _: [_Piece(slice(None), space, address, wave.active)]


def _buffer_locator(
    wave: Wave, instruction: Instruction, vector: Operand, resource: Operand, scalar: Operand
) -> _Locate:
    fields = [name for name in ("idxen", "offen") if name in instruction.modifiers]
    words = [] if vector.value == _OFF else wave.words(register_of(vector))
    descriptor = wave.words(register_of(resource))
    if len(words) != len(fields) or len(descriptor) != 4:
        raise Unsupported("these address operands")
    given = dict(zip(fields, words, strict=True))
    offset = given.get("offen", bv.const(0, 32)) + number(instruction, "offset")
    if bv.bit(descriptor[3], ADDS_THREAD_ID) is bv.TRUE and "idxen" not in given:
        # The scratch buffer. Its scalar offsets count bytes of the whole wave.
        address = offset + bv.udiv(wave.read(scalar) + descriptor[0], wave.setting.size)
        return lambda _: [_Piece(slice(None), Space.LOCAL, address, wave.active)]
    return lambda sizes: [
        _Piece(piece.words, Space.GLOBAL, piece.address, piece.in_range & wave.active)
        for piece in buffer_pieces(
            wave.setting.mode, descriptor, given.get("idxen"), offset, wave.read(scalar), sizes
        )
    ]


def _fetch(wave: Wave, widths: Sequence[int], pieces: list[_Piece], align: int = 1) -> list[Term]:
    """Load into temporaries, since an address may lie in the destination. Out of range is zero."""
    loaded = [bv.var(f"$loaded{n}", width) for n, width in enumerate(widths)]
    for piece in pieces:
        part = loaded[piece.words]
        zeros = [(word, bv.const(0, word.width)) for word in part if piece.guard is not bv.TRUE]
        slots, is_coherent = tuple(map(Slot, part)), not wave.text.startswith("s_")
        load = Load(
            piece.space, piece.address, slots, align, is_volatile=True, is_coherent=is_coherent
        )
        wave.emit(zeros, load, piece.guard, overwritten=part)
    return [wave.get(word) for word in loaded]


def _load(wave: Wave, register: Register, shape: _Shape, pieces: list[_Piece]) -> None:
    value = bv.concat(*_fetch(wave, shape.widths, pieces))
    if shape.half is not None:
        value = bv.insert(wave.words(register)[0], shape.half, bv.resize(value, 16, shape.signed))
    wave.emit(wave.write(register, bv.resize(value, max(value.width, 32), shape.signed)))


def _store(wave: Wave, register: Register, shape: _Shape, pieces: list[_Piece]) -> None:
    words = wave.words(register)
    if len(words) != len(shape.widths):
        raise Unsupported(f"{len(words)} registers where {len(shape.widths)} belong")
    start = 16 if register.half == "h" else shape.half or 0
    values = [Slot(bv.extract(word, start, shape.widths[0])) for word in words]
    for piece in pieces:
        store = Store(piece.space, piece.address, tuple(values[piece.words]), 1, is_volatile=True)
        wave.emit(effect=store, guard=piece.guard)


def _two_addresses(
    wave: Wave, instruction: Instruction, shape: _Shape, loads: bool, stride: int
) -> None:
    operands, count = operands_of(instruction, 2 if loads else 3), len(shape.widths)
    base = wave.read(operands[1 if loads else 0])
    addresses = [base + number(instruction, f"offset{n}") * stride * 4 * count for n in (0, 1)]
    if loads:
        halves = (slice(count), slice(count, None))
        pieces = [
            _Piece(words, Space.SHARED, address, wave.active)
            for words, address in zip(halves, addresses, strict=True)
        ]
        _load(wave, register_of(operands[0]), _Shape(shape.widths * 2), pieces)
        return
    for data, address in zip(operands[1:], addresses, strict=True):
        piece = _Piece(slice(None), Space.SHARED, address, wave.active)
        _store(wave, register_of(data), shape, [piece])


def _scalar_load(wave: Wave, instruction: Instruction, shape: _Shape) -> None:
    destination, base, offset = operands_of(instruction, 3)
    extra = number(instruction, "offset")
    if isinstance(offset.value, int):
        # Before gfx8 an immediate counts words.
        extra += offset.value * (4 if wave.setting.mode.processor.major < 8 else 1)
        offset = Operand(0)
    address = wave.read(base, _DOUBLE) + bv.zext(wave.read(offset), 64) + extra
    places = [(address.value or 0) + 4 * n for n in range(len(shape.widths))]
    if shape.widths[0] == 32 and all(place in wave.setting.constants for place in places):
        words = [wave.setting.constants[place] for place in places]
    else:
        piece = _Piece(slice(None), Space.GLOBAL, address, bv.TRUE)
        words = _fetch(wave, shape.widths, [piece], align=shape.widths[0] // 8)
    value = bv.concat(*words)
    wave.emit(
        wave.write(register_of(destination), bv.resize(value, max(value.width, 32), shape.signed))
    )


def _atomic(wave: Wave, instruction: Instruction, found: re.Match[str]) -> None:
    operation, type = found[1], found[4] or ""
    width = 64 if found[3] or type.endswith("64") else 32
    operands, policy = list(instruction.operands), instruction.modifiers
    in_lds, in_buffer = (instruction.opcode.startswith(family) for family in ("ds_", "buffer_"))
    returns = (
        bool(found[2]) or "glc" in policy or "sc0" in policy or "RETURN" in str(policy.get("th"))
    )
    if len(operands) < 2 + (returns and not in_buffer):
        raise Unsupported("too few operands")
    destination = register_of(operands[0] if in_buffer else operands.pop(0)) if returns else None
    if in_lds:
        address, data = operands[:1], operands[1:]
    else:
        data = [operands.pop(0 if in_buffer else 1)]
        address = operands
    words = [word for operand in data for word in wave.words(register_of(operand))]
    compares = operation in ("cmpswap", "cmpst", "cmpstore") and not type.startswith("f")
    if 32 * len(words) != width * (1 + compares):
        raise Unsupported("this atomic's operands")
    values, old = bv.split(bv.concat(*words), width), bv.var("$old", width)
    if compares:
        new, expected = reversed(values) if operation == "cmpst" else values
        update = bv.select(bv.eq(old, expected), new, old)
    else:
        update = atomic_update(wave.mode, operation, type, old, values[0], in_lds)
    (piece,) = _locator(wave, instruction, address)([width // 8])
    effect = Atomic(piece.space, piece.address, old, update)
    wave.emit([(old, bv.const(0, width))], effect, piece.guard, overwritten=[old])
    if destination:
        wave.emit(wave.write(destination._replace(size=width // 32), wave.get(old)))
