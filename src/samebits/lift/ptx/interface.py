"""How a function's arguments and results lie in its PTX parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd

from samebits.asm.ptx.syntax import Address, Function, Variable
from samebits.errors import InputError, Unsupported
from samebits.formats import Format
from samebits.lift.program import Parameter, Scalar, Signature, Space
from samebits.lift.ptx.formats import parameter_formats
from samebits.semantics.ptx import TYPES
from samebits.terms import Term, bv

MAX_PARAMETER_BYTES = 32764  # PTX's own limit, for a kernel.


@dataclass(frozen=True, slots=True)
class Passed:
    """One parameter or result: its lanes, each with the bit at which it starts."""

    variable: Variable
    lanes: tuple[tuple[int, Scalar], ...]

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        return tuple(scalar for _, scalar in self.lanes)

    def join(self, values: Sequence[Term]) -> Term:
        """The whole parameter, with zeros between and above the lanes."""
        ends = [*(start for start, _ in self.lanes[1:]), width_of(self.variable)]
        pieces = zip(values, self.lanes, ends, strict=True)
        return bv.concat(*(bv.zext(value, end - start) for value, (start, _), end in pieces))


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


def interface(function: Function, stated: Signature | None, is_called: bool) -> Interface:
    """By the `stated` signature, or else by the declarations. Callers may rely on all the bits."""
    if stated is None:
        formats = parameter_formats(function)
        used = {} if is_called else accesses(function)

        def declared(variable: Variable) -> Passed:
            return _declared(variable, formats.get(variable), used.get(variable, []))

        return Interface(
            tuple(map(declared, function.parameters)), tuple(map(declared, function.results))
        )
    counts = len(function.parameters), bool(function.results)
    if counts != (len(stated.parameters), bool(stated.result)) or len(function.results) > 1:
        message = f"the parameters or the result of `{function.name}` do not match its signature"
        raise InputError(message, line=function.line)
    pairs = zip(function.parameters, stated.parameters, strict=True)
    return Interface(
        tuple(_stated(variable, each.lanes, is_called) for variable, each in pairs),
        tuple(_stated(variable, stated.result, is_called) for variable in function.results),
    )


def _declared(variable: Variable, format: Format | None, used: list[tuple[int, int]]) -> Passed:
    width = width_of(variable)
    if variable.points_to is not None:
        return Passed(variable, ((0, Scalar(width, pointer=Space.GLOBAL)),))
    if used and not variable.shape and format and all(each == (0, format.bits) for each in used):
        width = min(width, format.bits)  # Older LLVM passes a half in 32 bits.
    if format and width % format.bits == 0:
        lane = Scalar(format.bits, format)
    else:
        lane = Scalar(gcd(width, 64))
    return Passed(variable, tuple((start, lane) for start in range(0, width, lane.width)))


def _stated(variable: Variable, scalars: Sequence[Scalar], is_called: bool) -> Passed:
    """Each lane takes whole bytes and its natural alignment; a lone one may be widened."""
    width = width_of(variable)
    if len(scalars) == 1 and scalars[0].width < width and is_called and not variable.shape:
        return Passed(variable, ((0, Scalar(width) if scalars[0].format is None else scalars[0]),))
    lanes, end = [], 0
    for scalar in scalars:
        size = max(8, 1 << (scalar.width - 1).bit_length())
        start = -(-end // size) * size
        lanes.append((start, scalar))
        end = start + size
    if lanes and lanes[-1][0] + lanes[-1][1].width > width:
        message = f"`{variable.name}` has {width} bits, too few for its signature"
        raise InputError(message, line=variable.line)
    padded = -(-end // (8 * variable.alignment)) * 8 * variable.alignment
    if variable.shape and width not in (end, padded):
        raise Unsupported(f"the padding of the parameter `{variable.name}`", line=variable.line)
    return Passed(variable, tuple(lanes))
