"""Writes PTX that calls a device function, since a card can only launch kernels."""

from collections.abc import Sequence

from samebits.asm.ptx.syntax import Variable
from samebits.errors import Unsupported
from samebits.lift.padding import room_for
from samebits.lift.ptx.interface import Interface, Passed, width_of

EACH = "samebits_each"


def call_text(name: str, interface: Interface) -> str:
    """A call that takes input lane N from `%inN` and leaves result lane N in `%outN`.

    These are 64-bit registers with the lane in their low bits and zeros above.
    """
    lines, lane = ["{"], 0
    for number, passed in enumerate(interface.parameters):
        lines.append(_declaration(passed.variable, f"%argument{number}"))
        for place, bits in _places(passed, f"%argument{number}"):
            in_register = passed.variable.space == "reg"
            lines.append(
                f"{f'cvt.u{bits}.u64' if in_register else f'st.param.b{bits}'} {place}, %in{lane};"
            )
            lane += 1
    results = [f"%result{number}" for number in range(len(interface.results))]
    lines += map(_declaration, (each.variable for each in interface.results), results)
    arguments = ", ".join(f"%argument{number}" for number in range(len(interface.parameters)))
    returned = f"({', '.join(results)}), " if results else ""
    lines.append(f"call {returned}{name}, ({arguments});")
    lane = 0
    for passed, result in zip(interface.results, results, strict=True):
        for (place, bits), scalar in zip(_places(passed, result), passed.scalars, strict=True):
            read = f"cvt.u64.u{bits}" if passed.variable.space == "reg" else f"ld.param.u{bits}"
            lines.append(f"{read} %out{lane}, {place};")
            lines.append(f"and.b64 %out{lane}, %out{lane}, {(1 << scalar.width) - 1:#x};")
            lane += 1
    return "\n".join([*lines, "}"])


def _declaration(variable: Variable, name: str) -> str:
    if variable.space == "reg":
        return f".reg .b{variable.bits} {name};"
    if variable.shape or variable.lanes > 1:
        return f".param .align {variable.alignment} .b8 {name}[{variable.size}];"
    return f".param .b{variable.bits} {name};"


def _places(passed: Passed, name: str) -> list[tuple[str, int]]:
    """Where each lane lies, and how many bits to move. A lone lane fills a scalar parameter."""
    variable = passed.variable
    alone = len(passed.lanes) == 1 and not variable.shape and 1 < width_of(variable) <= 64
    if variable.space == "reg" and not alone:
        raise Unsupported(f"passing the register `{variable.name}` on a GPU", line=variable.line)
    if alone:
        return [(name if variable.space == "reg" else f"[{name}]", variable.bits)]
    return [(f"[{name}+{start // 8}]", room_for(each.width)) for start, each in passed.lanes]


def lane_registers(interface: Interface) -> str:
    inputs, outputs = lane_widths(interface)
    return f".reg .b64 %in<{len(inputs) + 1}>, %out<{len(outputs) + 1}>;"


def lane_widths(interface: Interface) -> tuple[Sequence[int], Sequence[int]]:
    inputs, outputs = (
        [scalar.width for each in side for scalar in each.scalars]
        for side in (interface.parameters, interface.results)
    )
    return inputs, outputs


def each_kernel(name: str, interface: Interface) -> str:
    """One call per thread. It takes an array for each input lane and result lane, and a count."""
    inputs, outputs = lane_widths(interface)
    sizes = [room_for(width) for width in (*inputs, *outputs)]
    parameters = [
        *(f".param .u64 array{number}" for number in range(len(sizes))),
        ".param .u32 count",
    ]

    def element(number: int) -> str:
        return (
            f"ld.param.u64 %at, [array{number}]; mad.wide.u32 %at, %i, {sizes[number] // 8}, %at;"
        )

    lines = [
        f".visible .entry {EACH}({', '.join(parameters)})\n{{",
        ".reg .b32 %i, %block, %size, %count; .reg .b64 %at; .reg .pred %past;",
        lane_registers(interface),
        "mov.u32 %i, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %size, %ntid.x;",
        "mad.lo.u32 %i, %block, %size, %i;",
        "ld.param.u32 %count, [count]; setp.ge.u32 %past, %i, %count; @%past ret;",
        *(f"{element(n)} ld.u{sizes[n]} %in{n}, [%at];" for n in range(len(inputs))),
        call_text(name, interface),
        *(
            f"{element(number)} st.b{sizes[number]} [%at], %out{number - len(inputs)};"
            for number in range(len(inputs), len(sizes))
        ),
        "}\n",
    ]
    return "\n".join(lines)
