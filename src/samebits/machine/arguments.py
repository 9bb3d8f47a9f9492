"""Turn what a user passes into the bits of each input lane, and into buffers.

A number is rounded to its parameter's format, once. An array is never converted: it holds the
parameter's own type, or its bits.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from samebits.errors import InputError
from samebits.evaluate import dtype_of
from samebits.formats import BF16, F16, F32, F64, Format
from samebits.lift.program import Function, Parameter, Scalar, Space
from samebits.machine.launch import Array
from samebits.machine.memory import BUFFER_SPACING
from samebits.machine.plan import Plan
from samebits.machine.usage import Usage, Use

Argument: TypeAlias = "str | float | np.generic | Array | Sequence[str | float] | None"

DTYPE_NAMES = {F16: "float16", BF16: "bfloat16", F32: "float32", F64: "float64"}
_BITS = re.compile(r"0[xX][0-9a-fA-F]{1,16384}")
_INTEGER = re.compile(r"[-+]?\d{1,400}")
_DECIMAL = re.compile(r"[-+]?(\d{1,400}\.?\d{0,1100}|\.\d{1,1100})([eE][-+]?\d{1,4})?")
_NOT_FINITE = re.compile(r"[-+]?(inf|infinity|nan)", re.IGNORECASE)


@dataclass
class Binding:
    lanes: list[Array] = field(default_factory=list)  # Each broadcasts against the others.
    buffers: dict[int, Array] = field(default_factory=dict)  # By the first argument to pass it.
    aliases: dict[int, int] = field(default_factory=dict)  # Each argument's key in `buffers`.
    pointers: dict[int, int] = field(default_factory=dict)  # By lane, the place of its buffer.


def bind(plan: Plan, usage: Usage, arguments: Sequence[Argument]) -> Binding:
    """Unused pointers at the end may be left out."""
    function = plan.function
    parameters = function.signature.parameters
    binding = Binding()
    if len(arguments) > len(parameters):
        raise _miscount(function, len(arguments))
    for number, parameter in enumerate(parameters):
        own = usage.inputs[len(binding.lanes) : len(binding.lanes) + len(parameter.lanes)]
        first = parameter.lanes[0]
        may_point = len(own) == 1 and (first.pointer is not None or first == Scalar(64))
        is_read = function.inputs[len(binding.lanes)].bits in plan.stages[0].needs
        if number >= len(arguments) and (is_read or not may_point):
            raise _miscount(function, len(arguments))
        argument = arguments[number] if number < len(arguments) else None
        try:
            points = may_point and (first.pointer or function.is_kernel or own[0].as_address)
            if may_point and argument is None:
                binding.lanes.append(np.zeros((), dtype_of(first.width)))
            elif points and isinstance(argument, np.ndarray):
                _check_elements(argument, usage.buffers[own[0]])
                binding.lanes.append(_point_at(argument, first, number, binding))
            else:
                binding.lanes += _value(argument, parameter.lanes, own, function.is_kernel)
        except InputError as error:
            error.message = f"argument {number + 1} of {function.name}: {error.message}"
            raise
    return binding


def as_registers(arguments: Sequence[Argument], parameters: Sequence[Parameter]) -> list[Argument]:
    """Spread bit patterns and arrays that are too wide over several parameters, and drop the rest.

    It is for code whose parameters are only the registers that it was seen to read.
    """
    spread: list[Argument] = []
    pending = list(reversed(arguments))
    for parameter in parameters if pending else ():
        argument, (lane,) = pending.pop(), parameter.lanes
        digits = 8 * -(-lane.width // 32)
        if isinstance(argument, str) and _BITS.fullmatch(argument) and len(argument) > 2 + digits:
            pending.append(argument[:-digits])
            argument = "0x" + argument[-digits:]
        elif isinstance(argument, np.ndarray | np.generic) and argument.itemsize == digits == 8:
            bits = np.asarray(argument).view(np.uint64)
            pending.append((bits >> 32).astype(np.uint32))
            argument = bits.astype(np.uint32)
        spread.append(argument)
        if not pending:
            break
    return spread


def numbers_in(lanes: Sequence[Scalar]) -> list[slice]:
    """The lanes of each number: two for an integer of over 64 bits, else one."""
    starts = [at for at, lane in enumerate(lanes) if not lane.extends]
    return [slice(*pair) for pair in pairwise([*starts, len(lanes)])]


def joined(lanes: Sequence[Scalar]) -> Scalar:
    """The type of one of `numbers_in`."""
    return Scalar(sum(lane.width for lane in lanes)) if lanes[1:] else lanes[0]


def bytes_of(array: Array, in_place: bool = False) -> Array:
    """The array as a device would hold it: little-endian, in C order."""
    kind = little_endian(array)
    if in_place and not (
        array.flags.c_contiguous and array.flags.writeable and kind == array.dtype
    ):
        raise InputError("to run in place, arrays must be writeable, little-endian and contiguous")
    data = np.ascontiguousarray(array, kind).reshape(-1).view(np.uint8)
    data.flags.writeable = in_place
    return data


def little_endian(array: Array) -> np.dtype[Any]:
    return array.dtype.newbyteorder("<") if array.dtype.byteorder == ">" else array.dtype


def spell_type(lanes: Sequence[Scalar]) -> str:
    names = [
        "ptr" if lane.pointer else lane.format.llvm if lane.format else f"i{lane.width}"
        for lane in (joined(lanes[part]) for part in numbers_in(lanes))
    ]
    if len(set(names)) > 1:
        return f"{{{', '.join(names)}}}"
    return names[0] if len(names) == 1 else f"<{len(names)} x {names[0]}>"


def _miscount(function: Function, given: int) -> InputError:
    types = [spell_type(parameter.lanes) for parameter in function.signature.parameters]
    count = f"{len(types)} argument{'s' * (len(types) != 1)}"
    return InputError(f"{function.name}({', '.join(types)}) takes {count}, not {given}")


def _check_elements(array: Array, use: Use) -> None:
    """Refuse floats of one format where the code reads or writes only another."""
    if array.dtype.hasobject or array.dtype.kind in "SUTmM":
        raise InputError(f"a buffer holds numbers or their bits, not {array.dtype}")
    wanted = use.format
    is_certain = (0, wanted) in use.floats and all(fmt == wanted for _, fmt in use.floats)
    given = array.dtype.name
    if wanted and is_certain and given in DTYPE_NAMES.values() and given != DTYPE_NAMES[wanted]:
        raise InputError(
            f"the code takes this buffer for {DTYPE_NAMES[wanted]}, but it holds {given}; "
            "to pass its bytes all the same, view it as integers"
        )


def _point_at(array: Array, lane: Scalar, number: int, binding: Binding) -> Array:
    if lane.width < 64 or lane.pointer in (Space.SHARED, Space.LOCAL):
        raise InputError("a buffer needs a 64-bit pointer to global memory")
    key = next((key for key, other in binding.buffers.items() if other is array), number)
    binding.buffers[key], binding.aliases[number] = array, key
    place = binding.pointers[len(binding.lanes)] = list(binding.buffers).index(key)
    return np.array((place + 1) * BUFFER_SPACING, np.uint64)


def _value(argument: Any, lanes: Sequence[Scalar], uses: Sequence[Use], one: bool) -> list[Array]:
    if isinstance(argument, np.ndarray | np.generic):
        found = _from_array(np.asarray(argument), lanes)
        if one and found[0].size != 1:
            raise InputError(f"it takes one {spell_type(lanes)}, not an array")
        return found
    if isinstance(argument, str) and _BITS.fullmatch(argument) and len(lanes) > 1:
        packed = _within(int(argument, 16), sum(lane.width for lane in lanes), argument)
        return _unpacked(packed, lanes)
    if isinstance(argument, str):
        argument = [each.strip() for each in argument.strip("<>").split(",")]
    items = list(argument) if isinstance(argument, list | tuple) else [argument]
    numbers = numbers_in(lanes)
    if len(items) == len(numbers) < len(lanes):
        return [
            bits
            for item, part in zip(items, numbers, strict=True)
            for bits in _unpacked(_scalar(item, joined(lanes[part]), uses[part.start]), lanes[part])
        ]
    if len(lanes) == 1 < len(items) and (half := _packed_format(lanes[0], uses[0], len(items))):
        packed = sum(_scalar(item, half, Use()) << half.width * n for n, item in enumerate(items))
        return _unpacked(packed, lanes)
    if len(items) != len(lanes):
        raise InputError(f"{spell_type(lanes)} takes {len(numbers)} value(s), not {len(items)}")
    return [
        np.array(_scalar(item, lane, use), dtype_of(lane.width))
        for item, lane, use in zip(items, lanes, uses, strict=True)
    ]


def _unpacked(packed: Any, lanes: Sequence[Scalar]) -> list[Array]:
    found = []
    for lane in lanes:
        found.append(np.asarray(packed & ((1 << lane.width) - 1), dtype_of(lane.width)))
        packed = packed >> lane.width
    return found


def _from_array(array: Array, lanes: Sequence[Scalar]) -> list[Array]:
    array = array.astype(little_endian(array), copy=False)
    is_integer = array.dtype.kind in "biu"
    if len(lanes) > 1:
        if is_integer and 8 * array.itemsize == sum(lane.width for lane in lanes) > 8:
            return _unpacked(array.view(f"u{array.itemsize}"), lanes)
        if array.shape[-1:] != (len(lanes),):
            raise InputError(f"the last axis must hold the lanes of {spell_type(lanes)}")
        return [_from_array(array[..., i], [lane])[0] for i, lane in enumerate(lanes)]

    [lane] = lanes
    kind = dtype_of(lane.width)
    # NumPy saves bfloat16 as two bytes of no type.
    name = DTYPE_NAMES[BF16] if array.dtype.name == "void16" else array.dtype.name
    if lane.format:
        fits = name in (DTYPE_NAMES[lane.format], kind.name)
    elif is_integer:
        for extreme in (array.min(), array.max()) if array.size else ():
            _within(int(extreme), lane.width, str(extreme))
        return [array.astype(kind, copy=False)]
    else:
        fits = name in DTYPE_NAMES.values() and array.itemsize <= kind.itemsize
    if not fits:
        wanted = DTYPE_NAMES[lane.format] if lane.format else "integers"
        raise InputError(f"{spell_type(lanes)} takes {wanted} or {kind.name} bits, not {name}")
    return [array.view(f"u{array.itemsize}").astype(kind, copy=False)]


def _scalar(item: Any, lane: Scalar, use: Use) -> int:
    if isinstance(item, str) and _BITS.fullmatch(item):
        return _within(int(item, 16), lane.width, item)
    if isinstance(item, np.generic):
        return int(_from_array(np.asarray(item), [lane])[0])
    number = _number(item)
    if lane.pointer and number != 0:
        raise InputError(f"a pointer takes an array (a .npy file) or 0, not {item}")
    if lane.format:
        return lane.format.encode(number)
    guess = _guessed_format(lane, use)
    is_whole = isinstance(item, int) or (isinstance(item, str) and _INTEGER.fullmatch(item))
    if is_whole and (guess is None or use.as_integer):
        return _within(int(item), lane.width, item)
    if guess is None and not use.as_integer:
        if lane.may_be_narrower:
            raise InputError(
                f"the code does not show the type of {item}: give 0x bits or a signature"
            )
        guess = {32: F32, 64: F64}.get(lane.width)
    if guess is None:
        raise InputError(f"i{lane.width} takes an integer or 0x bits, not {item}")
    return guess.encode(number)


def _packed_format(lane: Scalar, use: Use, count: int) -> Scalar | None:
    """The type of `count` floats that fill an untyped lane, if the code reads just those."""
    fmt = use.format
    if fmt is None or lane.format or count * fmt.bits != lane.width:
        return None
    is_whole = set(use.floats) == {(low, fmt) for low in range(0, lane.width, fmt.bits)}
    return Scalar(fmt.bits, fmt) if is_whole else None


def _guessed_format(lane: Scalar, use: Use) -> Format | None:
    """The one float that the code reads from an untyped lane's lowest bits."""
    if not use.floats or any(low for low, _ in use.floats):
        return None
    return use.format if use.format and use.format.bits <= lane.width else None


def _number(item: Any) -> float | Fraction:
    if isinstance(item, float):
        return item
    if isinstance(item, int):
        return Fraction(item)
    if isinstance(item, str) and _DECIMAL.fullmatch(item):
        return Fraction(item) or float(item)  # Only a float has a negative zero.
    if isinstance(item, str) and _NOT_FINITE.fullmatch(item):
        return float(item)
    raise InputError(f"{item!r} is not a decimal value, a 0x bit pattern or an array")


def _within(value: int, width: int, written: object) -> int:
    if not -(1 << (width - 1)) <= value < 1 << width:
        raise InputError(f"{written} does not fit in {width} bits")
    return value & ((1 << width) - 1)


Sizes = int | Sequence[int] | None


class KernelLaunch(NamedTuple):
    """What the user gave; the rest is inferred."""

    grid: Sizes = None
    block: Sizes = None
    shared: int = 0
    arguments: Sequence[Argument] = ()
