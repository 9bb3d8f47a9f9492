"""What the arguments of a kernel hold in one trial. The same trial gives the same bits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from samebits.evaluate import evaluate
from samebits.formats import F64, FORMATS, Format
from samebits.lift.program import Scalar
from samebits.machine.launch import Array, Launch
from samebits.machine.usage import Use
from samebits.terms import Term, bv, fp
from samebits.verify import samples

_AIMED_ROWS = 1 << 14
_MIXED_BITS = 0x9E37_79B9_7F4A_7C15
# Where exp2 and exp overflow a format, or vanish in it.
_EXPONENTIAL_LIMITS = [
    exponent * factor
    for fmt in FORMATS
    for exponent in (fmt.bias, fmt.bias + fmt.fraction_bits)
    for factor in (1, -1, math.log(2), -math.log(2))
]


Given = tuple[str, int]  # An argument's name, and an offset in its buffer; 0 for a scalar.


class Style(Enum):
    """The kinds of float that fill the buffers."""

    GIVEN = auto()  # The user's own.
    ORDINARY = auto()
    COARSE = auto()  # Few bits, so that sums cancel and roundings tie.
    SPRINKLED = auto()  # Ordinary with a rare edge, which a whole row can survive.
    WIDE = auto()  # Any finite number; each run of elements has an exponent of its own.
    SCATTERED = (
        auto()
    )  # Each of any exponent, or of a size at which an exponential leaves the range.
    EDGES = auto()  # Edges, ties and cancellation between the same elements of the buffers.
    CONSTANTS = auto()  # The constants of the code and their neighbours, among ordinary numbers.
    EVERY = auto()  # Every pattern of a 16-bit format, then ordinary numbers.


@dataclass(frozen=True)
class Trial:
    count: int  # The value of the integer arguments,
    style: Style
    seed: int
    step: int = 0  # which grows by this much from one argument to the next.
    launch: Launch | None = None  # If not the usual one.
    constants: tuple[Term, ...] = ()
    indices: tuple[int, ...] = ()  # Values to mix into the buffers of integers.
    alias: tuple[str, str] | None = None  # The first of these pointers is given the second's value.
    fills_variables: bool = False
    planted: Mapping[Given, int] = field(default_factory=dict)  # Scalars and elements, as bits.

    @property
    def is_unusual(self) -> int:
        """In every other trial, approximations err and the assembly makes its other choices."""
        return self.seed % 2

    @property
    def is_aside(self) -> bool:
        """Whether it tries odd arguments, which may well make the kernel run on and on."""
        return bool(self.planted or self.fills_variables or self.indices)


@dataclass(frozen=True)
class InputLane:
    """One input lane of the kernel: a scalar, or a pointer with the use of its buffer."""

    name: str
    type: Scalar
    buffer: Use | None
    parameter: int

    @property
    def element_type(self) -> tuple[int, Format | None]:
        use = self.buffer or Use()
        return (
            (use.format.bits // 8, use.format)
            if use.format
            else (min(use.element_bits // 8, 4), None)
        )


def fill(
    pointers: Sequence[InputLane], sizes: Sequence[int], trial: Trial
) -> list[tuple[str, Array]]:
    """Read-only bytes for each buffer."""
    kinds = {
        lane.name: lane.buffer.format or 8 * lane.element_type[0]
        for lane in pointers
        if trial.style is Style.EDGES
        and lane.buffer
        and (lane.buffer.format or not lane.buffer.as_address)
    }
    aimed = dict(zip(kinds, samples.columns(list(kinds.values()), _AIMED_ROWS), strict=True))
    order = np.random.default_rng(trial.seed).permutation(_AIMED_ROWS)
    buffers = []
    for number, (lane, size) in enumerate(zip(pointers, sizes, strict=True)):
        assert lane.buffer is not None
        random = np.random.default_rng([trial.seed, number])
        count = -(-size // lane.element_type[0])
        if lane.name in aimed:
            values = np.resize(aimed[lane.name][order], count)
        elif lane.element_type[0] == 2 and lane.buffer.format and trial.style is Style.EVERY:
            values = _floats(lane.buffer.format, count, Style.ORDINARY, random).copy()
            values[: 1 << 16] = random.permutation(1 << 16)[:count]
        elif lane.buffer.format:
            values = _floats(lane.buffer.format, count, trial.style, random)
        elif lane.buffer.as_address:
            kind = f"u{lane.buffer.element_bits // 8}"
            values = random.integers(0, min(max(trial.count, 1), 256), count).astype(kind)
        else:
            values = np.frombuffer(random.bytes(count * lane.element_type[0]), np.uint8)
        if trial.constants and not lane.buffer.as_address:
            pool = _near(trial.constants, *lane.element_type)
            values = values.view(pool.dtype)
            values = np.where(
                random.random(len(values)) < 0.6, random.choice(pool, len(values)), values
            )
        if trial.indices and not lane.buffer.format:
            width = (
                lane.buffer.element_bits // 8 if lane.buffer.as_address else lane.element_type[0]
            )
            values = values.view(f"i{width}")
            pool = np.array(trial.indices).astype(values.dtype)
            values = np.where(
                random.random(len(values)) < 0.3, random.choice(pool, len(values)), values
            )
        data = values.view(np.uint8)[:size]
        for (name, offset), bits in trial.planted.items():
            if name == lane.name and offset + (width := lane.element_type[0]) <= len(data):
                data = data if data.flags.writeable else data.copy()
                data[offset : offset + width] = list(bits.to_bytes(width, "little"))
        data.flags.writeable = False
        buffers.append((lane.name, data))
    return buffers


def moderate_bytes(size: int, seed: int) -> Array:
    """Read-only bytes that are numbers of ordinary size in every float format."""
    random = np.random.default_rng([seed, size])
    halves = random.integers(0x3E00, 0x4080, size // 2 + 1, np.uint16)
    data: Array = (halves | random.integers(0, 2, len(halves), np.uint16) << 15).view(np.uint8)[
        :size
    ]
    data.flags.writeable = False
    return data


def scalar(lane: InputLane, trial: Trial, number: int) -> int:
    """`number` counts the lanes before this one that are of its type."""
    if (lane.name, 0) in trial.planted:
        return trial.planted[lane.name, 0]
    random = np.random.default_rng([trial.seed, number, 1])
    if lane.type.format is None:
        count = trial.count + number * trial.step if lane.type.width > 1 else trial.seed
        return 0 if lane.type.pointer else count & (1 << lane.type.width) - 1
    if trial.style is Style.COARSE:
        return lane.type.format.encode(int(random.integers(1, 12)) / 4)
    return lane.type.format.encode(random.uniform(0.1, 1))


def scalar_edges(type: Scalar) -> list[int]:
    """Few enough for a run on each."""
    if (fmt := type.format) is None:
        mixed = _MIXED_BITS >> 64 - type.width
        return [-37 % (1 << type.width), mixed, mixed >> 1] if type.width > 1 else []
    numbers = map(fmt.encode, (-2.7, -0.0, math.inf, math.nan))
    return [*numbers, fmt.max_finite - fmt.min_normal // 3, fmt.min_normal // 3]


def _near(constants: Sequence[Term], size: int, fmt: Format | None) -> Array:
    """The constants as elements, read in every format they might have, and their neighbours."""
    centres = {0}
    for constant in constants:
        bits = constant.value or 0
        centres.add(bits)
        if fmt is not None:
            centres.update(
                fmt.convert(bits >> low & (1 << other.bits) - 1, other)
                for other in FORMATS
                for low in range(0, constant.width - other.bits + 1, other.bits)
            )
    sign = 1 << 8 * size - 1
    near = {
        (each + step ^ flip) % (2 * sign)
        for each in centres
        for step in (-1, 0, 1)
        for flip in (0, sign)
    }
    return np.array(sorted(near), f"u{size}")


def _floats(fmt: Format, count: int, style: Style, random: np.random.Generator) -> Array:
    if style is Style.COARSE:
        # Half of them end in a one where a narrower format would round.
        places = random.choice([0, 0, 0, 0, 7, 8, 10, 11, fmt.fraction_bits], count)
        numbers = random.integers(-8, 9, count) / 2 * (1 + (places > 0) * 0.5**places)
    elif style is Style.WIDE:
        run = random.integers(fmt.min_exponent - fmt.fraction_bits, fmt.bias, count // 512 + 1)
        with np.errstate(over="ignore"):
            numbers = np.ldexp(random.standard_normal(count), run.repeat(512)[:count])
    elif style is Style.SCATTERED:
        exponents = random.integers(fmt.min_exponent - fmt.fraction_bits, fmt.bias + 1, count)
        anywhere = np.ldexp(random.uniform(-2, 2, count), exponents)
        limits = random.choice(_EXPONENTIAL_LIMITS, count) * random.uniform(0.97, 1.03, count)
        numbers = np.choose(
            random.integers(3, size=count), [anywhere, limits, limits * random.random(count)]
        )
    else:
        numbers = random.standard_normal(count) * 2
    wide = bv.var("number", 64)
    [bits] = evaluate([fp.convert(F64, fmt, wide)], {wide: numbers})
    if style is Style.SPRINKLED:
        edges = np.array(samples.edges(fmt), bits.dtype)
        bits[random.integers(count, size=count // 1000)] = random.choice(edges, count // 1000)
    return bits
