"""How a function's arguments and results lie in its PTX parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd

from samebits.asm.ptx.syntax import Address, Function, Variable
from samebits.errors import InputError, Unsupported
from samebits.formats import Format
from samebits.ir import module as ir
from samebits.ir.layout import DataLayout
from samebits.ir.types import Kind
from samebits.lift.llvm.calls import passed_by_value
from samebits.lift.padding import natural_starts, room_for, starts_in
from samebits.lift.program import Parameter, Scalar, Signature, Space
from samebits.lift.ptx.formats import parameter_formats
from samebits.semantics.ptx import TYPES
from samebits.targets import Isa
from samebits.terms import Term, bv

MAX_PARAMETER_BYTES = 32764  # PTX's own limit, for a kernel.
OVERRUN = "a parameter that is accessed past its declared size has room for that"


@dataclass(frozen=True, slots=True)
class Passed:
    """One parameter or result: its lanes, each with the bit at which it starts."""

    variable: Variable
    lanes: tuple[tuple[int, Scalar], ...]

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        return tuple(scalar for _, scalar in self.lanes)

    @property
    def end(self) -> int:
        start, last = self.lanes[-1]
        return start + last.width

    def split(self, value: Term) -> list[Term]:
        return [bv.extract(value, start, lane.width) for start, lane in self.lanes]

    def join(self, values: Sequence[Term], width: int) -> Term:
        """The whole parameter in `width` bits, with zeros between and above the lanes."""
        ends = [*(start for start, _ in self.lanes[1:]), self.end]
        pieces = zip(values, self.lanes, ends, strict=True)
        parts = (bv.zext(value, end - start) for value, (start, _), end in pieces)
        return bv.resize(bv.concat(*parts), width)


@dataclass(frozen=True, slots=True)
class Interface:
    parameters: tuple[Passed, ...]
    results: tuple[Passed, ...]

    @property
    def signature(self) -> Signature:
        parameters = tuple(Parameter(each.variable.name, each.scalars) for each in self.parameters)
        return Signature(parameters, tuple(lane for each in self.results for lane in each.scalars))


def width_of(variable: Variable) -> int:
    if variable.size > MAX_PARAMETER_BYTES:
        message = f"`{variable.name}` is larger than {MAX_PARAMETER_BYTES} bytes"
        raise InputError(message, line=variable.line)
    if variable.size == 0:
        raise Unsupported(f"the parameter `{variable.name}`, of no stated size", line=variable.line)
    return 1 if variable.type == "pred" else 8 * variable.size


def extent(variable: Variable, used: Sequence[tuple[int, int]]) -> int:
    """How many bits a parameter holds, which for LLVM's vectors of i1 and i8 is past its size."""
    width = width_of(variable)
    end = max((start + size for start, size in used), default=0)
    return end if variable.shape and width < end <= 8 * width else width


def accesses(function: Function) -> dict[Variable, list[tuple[int, int]]]:
    """The first bit and the width of each `ld.param` and `st.param` element, by parameter."""
    found: dict[Variable, list[tuple[int, int]]] = {}
    for instruction in function.instructions:
        type = next((TYPES[word] for word in instruction.modifiers if word in TYPES), None)
        lanes = next((int(word[1]) for word in instruction.modifiers if word in ("v2", "v4")), 1)
        for operand in instruction.operands:
            if type is not None and isinstance(operand, Address) and operand.base is not None:
                variable = instruction.variable(operand.base.name)
                if variable is not None and variable.space == "param":
                    starts = (8 * operand.offset + n * type.bits for n in range(lanes))
                    found.setdefault(variable, []).extend((each, type.bits) for each in starts)
    return found


def interface(
    function: Function,
    stated: Signature | None,
    source: ir.Function | None = None,
    *,
    is_called: bool = False,
) -> Interface:
    """By the `stated` signature, or else by the declarations. Callers may rely on all the bits.

    `source` is the function in the IR, which tells how its structs are padded.
    """
    used = accesses(function)
    if stated is None:
        formats = parameter_formats(function)

        def declared(variable: Variable) -> Passed:
            return _declared(variable, formats.get(variable), used.get(variable, []), is_called)

        return Interface(
            tuple(map(declared, function.parameters)), tuple(map(declared, function.results))
        )
    counts = len(function.parameters), bool(function.results)
    if counts != (len(stated.parameters), bool(stated.result)) or len(function.results) > 1:
        message = f"the parameters or the result of `{function.name}` do not match its signature"
        raise InputError(message, line=function.line)
    *starts, result_starts = _padded_starts(source, stated) if source else [None] * (counts[0] + 1)
    triples = zip(function.parameters, stated.parameters, starts, strict=True)

    def typed(variable: Variable, scalars: Sequence[Scalar], starts: list[int] | None) -> Passed:
        # LLVM 19 passes <2 x i8> as two 16-bit values, in a parameter declared with two bytes.
        if (
            tuple(scalars) == (Scalar(8),) * 2
            and extent(variable, used.get(variable, [])) > 8 * variable.size
        ):
            return Passed(variable, ((0, scalars[0]), (16, scalars[1])))
        return _stated(variable, scalars, starts)

    return Interface(
        tuple(typed(variable, each.lanes, own) for variable, each, own in triples),
        tuple(typed(variable, stated.result, result_starts) for variable in function.results),
    )


def _declared(
    variable: Variable, format: Format | None, used: list[tuple[int, int]], is_called: bool
) -> Passed:
    width = extent(variable, used)
    if variable.points_to is not None:
        return Passed(variable, ((0, Scalar(width, pointer=Space.GLOBAL)),))
    if format and set(used) == {(0, format.bits)} and not (variable.shape or is_called):
        width = min(width, format.bits)  # Older LLVM passes a half in 32 bits.
    if format and width % format.bits == 0:
        lane = Scalar(format.bits, format)
    else:
        # A struct of words shows in how it is accessed.
        of_words = variable.shape and not is_called and {size for _, size in used} == {32}
        lane = Scalar(gcd(width, 32 if of_words else 64))
    return Passed(variable, tuple((start, lane) for start in range(0, width, lane.width)))


def _stated(variable: Variable, scalars: Sequence[Scalar], starts: Sequence[int] | None) -> Passed:
    """Without `starts`, each lane has its natural alignment."""
    width = width_of(variable)
    passed = Passed(variable, tuple(zip(starts or natural_starts(scalars), scalars, strict=True)))
    if variable.shape and all(scalar.width == 1 for scalar in scalars):
        return passed
    if passed.end > width:
        message = f"`{variable.name}` has {width} bits, too few for its signature"
        raise InputError(message, line=variable.line)
    # Room to spare is taken to lie at the end only where no inner field can have needed it.
    align, spare = 8 * variable.alignment, width - passed.lanes[-1][0] - room_for(scalars[-1].width)
    at_the_end = spare < align and align in (width, room_for(max(each.width for each in scalars)))
    if variable.shape and spare and not (starts or at_the_end):
        raise Unsupported(f"the padding of the parameter `{variable.name}`", line=variable.line)
    return passed


def _padded_starts(declared: ir.Function, stated: Signature) -> list[list[int] | None]:
    """For each parameter and then the result, where its lanes start, if it is a struct."""
    layout, header = DataLayout(declared.module, Isa.PTX), declared.header
    types = [
        passed_by_value(each.attributes, is_kernel=declared.is_kernel) or each.type
        for each in header.parameters
    ]
    lanes = [*(each.lanes for each in stated.parameters), stated.result]
    return [
        starts_in(layout, type, own)
        if declared.module.resolve(type).kind in (Kind.STRUCT, Kind.ARRAY)
        else None
        for type, own in zip([*types, header.result], lanes, strict=True)
    ]
