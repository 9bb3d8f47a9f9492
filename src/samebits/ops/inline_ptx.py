"""What inline PTX on 16-bit floats computes, as generic operations.

The reading gives the same numbers. Only the bits of a NaN may differ, which the manual leaves open
wherever an instruction computes one. A text with anything that the table lacks is not read at all.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from samebits.asm.ptx import parse_statements, syntax
from samebits.errors import SamebitsError
from samebits.formats import BF16, F16, F32, DenormalMode, Environment
from samebits.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, I1, I16, I32, I64, Type, integer, vector
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, bits, number
from samebits.ops.registers import half_of, joined, recast

_TYPES = {
    "f16": HALF,
    "bf16": BFLOAT,
    "f16x2": vector(2, HALF),
    "bf16x2": vector(2, BFLOAT),
    "f32": FLOAT,
    "f64": DOUBLE,
    **{f"{kind}{type.bits}": type for kind in "bsu" for type in (I16, I32, I64)},
}
_REGISTER_BITS = {"h": 16, "r": 32, "f": 32, "l": 64, "d": 64}
_LONGEST = 100
"""Instructions in one asm. Its expression is walked by recursion."""
_SUMS_AND_PRODUCT = {"add": ir.fadd, "sub": ir.fsub, "mul": ir.fmul}
_EXTREMA = {"min": ir.minimumnum, "max": ir.maximumnum}
"""Not their `.NaN` forms, for which the manual names the NaN."""
_TO_INTEGRAL = {f"{rounding.value}i": op for rounding, op in ir.TO_WHOLE.items()}
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_PREDICATES = {r: f"o{r}" for r in _RELATIONS} | {f"{r}u": f"u{r}" for r in _RELATIONS}
_PREDICATES |= {"num": "ord", "nan": "uno"}
_APPROXIMATE = {
    f"{name}.approx{ftz}.f32": nvvm.named(f"{name}.approx{ftz}.{'{0}' if name == 'ex2' else 'f'}")
    for name in ("ex2", "lg2", "sqrt", "rsqrt")
    for ftz in ("", ".ftz")
} | {"rcp.approx.ftz.f32": nvvm.rcp_approx}


class Reading(NamedTuple):
    """One instruction: `build` takes operands of these types."""

    build: Callable[..., Expr]
    operands: tuple[Type, ...]
    may_fuse: bool = False
    never_fuses: bool = False
    despite_flushing: bool = False
    """It holds where the function flushes f32 too."""


def _narrow_pair(high: Expr, low: Expr, *, to: Type) -> Expr:
    return ir.fptrunc(ir.pair(low, high), to=to.scalar)


def _flag(a: Expr, b: Expr, *, predicate: str) -> Expr:
    return ir.select(ir.fcmp[predicate](a, b), number(a.type, 1), 0.0)


def _select(chosen: Expr, other: Expr, test: Expr) -> Expr:
    return ir.select(test, chosen, other)


def _arithmetic(name: str) -> dict[str, Reading]:
    type = _TYPES[name]
    table = {f"fma.rn.{name}": Reading(ir.fma, (type,) * 3)}
    for stem, op in _SUMS_AND_PRODUCT.items():
        table[f"{stem}.{name}"] = Reading(op, (type, type), may_fuse=True)
        table[f"{stem}.rn.{name}"] = Reading(op, (type, type), never_fuses=True)
    return table


def _on_16_bits(name: str) -> dict[str, Reading]:
    """What takes one lane or two."""
    type = _TYPES[name]
    table = {f"{stem}.{name}": Reading(op, (type, type)) for stem, op in _EXTREMA.items()}
    table |= {f"neg.{name}": Reading(ir.fneg, (type,)), f"abs.{name}": Reading(ir.fabs, (type,))}
    for test, predicate in _PREDICATES.items():
        flag = partial(_flag, predicate=predicate)
        table[f"set.{test}.{name}.{name}"] = Reading(flag, (type, type))
        if not type.is_vector:
            table[f"setp.{test}.{name}"] = Reading(ir.fcmp[predicate], (type, type))
    return table | _arithmetic(name)


def _conversions(name: str) -> dict[str, Reading]:
    # No f16 is subnormal in f32, and no subnormal f32 reaches an f16.
    type, exact = _TYPES[name], partial(Reading, despite_flushing=name == "f16")
    table = {
        f"cvt.f32.{name}": exact(partial(ir.fpext, to=FLOAT), (type,)),
        f"cvt.rn.{name}.f32": exact(partial(ir.fptrunc, to=type), (FLOAT,)),
        f"cvt.rn.{name}x2.f32": exact(partial(_narrow_pair, to=type), (FLOAT, FLOAT)),
    }
    for rounding, op in _TO_INTEGRAL.items():
        table[f"cvt.{rounding}.{name}.{name}"] = Reading(op, (type,))
    for source in ("s16", "u16", "s32", "u32"):
        convert = partial(ir.sitofp if source[0] == "s" else ir.uitofp, to=type)
        table[f"cvt.rn.{name}.{source}"] = exact(convert, (_TYPES[source],))
    return table


def _table() -> dict[str, Reading]:
    table = _arithmetic("f32")
    table |= {f"cvt.{name}.f32.f32": Reading(op, (FLOAT,)) for name, op in _TO_INTEGRAL.items()}
    table["div.approx.f32"] = Reading(nvvm.div_keeping, (FLOAT, FLOAT), despite_flushing=True)
    for name in ("f16", "bf16"):
        table |= _on_16_bits(name) | _on_16_bits(f"{name}x2") | _conversions(name)
    for name, op in _APPROXIMATE.items():
        table[name] = Reading(op, (FLOAT,), despite_flushing=True)
    for name in ("b16", "u16", "s16", "b32", "u32", "s32"):
        operands = _TYPES[name], _TYPES[name], I1
        table[f"selp.{name}"] = Reading(_select, operands, despite_flushing=True)
    return table


TABLE = _table()


class NotRead(Exception):
    """The text holds something that has no reading."""


class Read(NamedTuple):
    value: Expr
    fusible: set[Expr]
    """The parts that the text lets ptxas fuse."""


def read_inline_ptx(
    template: str,
    constraints: str,
    operands: Sequence[Expr],
    modes: Environment,
    *,
    fuses_everywhere: bool,
) -> Read:
    """The one result of an asm without side effects; raises `NotRead`."""
    output, *inputs = constraints.split(",")
    if output.removeprefix("=&").removeprefix("=") not in _REGISTER_BITS or output[0] != "=":
        raise NotRead
    if len(inputs) != len(operands):
        raise NotRead
    run = _Run(modes, fuses_everywhere)
    run.widths["$0"] = _REGISTER_BITS[output[-1]]
    for index, (constraint, value) in enumerate(zip(inputs, operands, strict=True), 1):
        is_tied = constraint == "0"
        if is_tied and re.search(rf"\${index}\b", template):
            raise NotRead
        name = "$0" if is_tied else f"${index}"
        if run.widths.setdefault(name, _REGISTER_BITS.get(constraint, 0)) != value.type.bits:
            raise NotRead
        run.values[name] = value
    given = {name: value for name, value in run.values.items() if name != "$0"}
    for instruction in _instructions(template):
        run.step(instruction)
    # A text that overwrites an input changes that value for its other users too.
    if "$0" not in run.values or any(run.values[name] is not v for name, v in given.items()):
        raise NotRead
    return Read(run.values["$0"], run.fusible)


@lru_cache(maxsize=512)
def _instructions(template: str) -> list[syntax.Instruction]:
    """None of them, unless they run in a straight line and declare nothing for later asm."""
    try:
        function = parse_statements(template.replace("$$", "$"))
    except SamebitsError:
        return []
    found = function.instructions
    if len(found) != len(function.body or ()) or any(each.guard for each in found):
        return []
    if len(found) > _LONGEST:
        return []
    outermost = found[0].scope if found else syntax.Scope()
    while outermost.parent:
        outermost = outermost.parent
    is_plain = all(v.space == "reg" and v.lanes == 1 and not v.shape for v in function.variables)
    return found if is_plain and not (outermost.variables or outermost.families) else []


class _Run:
    """Follows the registers through the instructions."""

    def __init__(self, modes: Environment, fuses_everywhere: bool) -> None:
        self.keeps_16_bits = modes.mode(F16) == modes.mode(BF16) == DenormalMode()
        self.keeps_f32 = modes.mode(F32) == DenormalMode()
        self.fuses_everywhere = fuses_everywhere
        self.values: dict[object, Expr] = {}
        self.widths: dict[object, int] = {}
        self.fusible: set[Expr] = set()

    def step(self, instruction: syntax.Instruction) -> None:
        if len(instruction.operands) < 2:
            raise NotRead
        destination, *sources = instruction.operands
        if instruction.mnemonic in ("mov.b16", "mov.b32") and len(sources) == 1:
            value = self._read(instruction, sources[0], _TYPES[instruction.modifiers[0]].bits)
        else:
            value = self._compute(instruction, sources)
        if not isinstance(destination, syntax.Vector):
            self._write(instruction, destination, value)
        elif instruction.mnemonic == "mov.b32" and len(destination.items) == 2:
            for index, item in enumerate(destination.items):
                self._write(instruction, item, half_of(value, index))
        else:
            raise NotRead

    def _compute(self, instruction: syntax.Instruction, sources: list[syntax.Operand]) -> Expr:
        reading = TABLE.get(instruction.mnemonic)
        if reading is None or len(sources) != len(reading.operands):
            raise NotRead
        if not self.keeps_16_bits or not (self.keeps_f32 or reading.despite_flushing):
            raise NotRead
        if reading.never_fuses and self.fuses_everywhere:
            raise NotRead
        operands = []
        for source, type in zip(sources, reading.operands, strict=True):
            if isinstance(source, syntax.Vector) or (
                isinstance(source, syntax.Integer) and type.format
            ):
                raise NotRead
            operands.append(recast(self._read(instruction, source, type.bits), type))
        value = reading.build(*operands)
        if reading.may_fuse:
            self.fusible.add(value)
        return value

    def _register(self, instruction: syntax.Instruction, operand: syntax.Operand) -> object:
        if not isinstance(operand, syntax.Name) or operand != syntax.Name(operand.name):
            raise NotRead
        if (declared := instruction.variable(operand.name)) is None:
            return operand.name
        self.widths[declared, operand.name] = declared.bits
        return declared, operand.name

    def _read(self, instruction: syntax.Instruction, operand: syntax.Operand, width: int) -> Expr:
        if isinstance(operand, syntax.Integer):
            return bits(integer(width), operand.value)
        if isinstance(operand, syntax.Float) and operand.width == width == 32:
            return bits(FLOAT, operand.bits)
        if isinstance(operand, syntax.Vector) and len(operand.items) == 2 and width == 32:
            return joined(*(self._read(instruction, item, 16) for item in operand.items))
        value = self.values.get(self._register(instruction, operand))
        if value is None or value.type.bits != width:
            raise NotRead
        return value

    def _write(self, instruction: syntax.Instruction, operand: syntax.Operand, value: Expr) -> None:
        register = self._register(instruction, operand)
        if self.widths.get(register) != value.type.bits:
            raise NotRead
        self.values[register] = value
