"""Wraps one instruction form in a PTX device function, for a card or the model to run."""

from samebits.lift.program import Parameter, Scalar, Signature
from samebits.semantics.ptx import Form, Type
from samebits.semantics.ptx.types import CARRY, TABLE

_TRUTH_TABLE = 0xB4  # It tells every order of its three inputs from every other.


def _inputs(form: Form) -> list[Type]:
    return [each for each in form.operands if each is not TABLE]


def _result_bits(form: Form) -> int:
    return max(8, *(each.bits for each in form.results))


def probe_signature(form: Form) -> Signature:
    def lanes(type: Type) -> tuple[Scalar, ...]:
        if type.format is None:
            return (Scalar(type.bits),)
        return (Scalar(type.lane_bits, type.format),) * type.lanes

    parameters = tuple(Parameter(f"p{n}", lanes(each)) for n, each in enumerate(_inputs(form)))
    if len(form.results) == 1:
        return Signature(parameters, lanes(form.results[0]))
    return Signature(parameters, (Scalar(_result_bits(form)),) * len(form.results))


def probe_text(form: Form, name: str) -> str:
    """A predicate or a carry travels as the low bit of a byte."""
    lines, parameters = [".reg .b32 t; .reg .b64 wide;"], []
    for n, type in enumerate(_inputs(form)):
        size = max(type.bits // 8, 1)
        parameters.append(f".param .align {size} .b8 p{n}[{size}]")
        if type.bits > 1:
            lines.append(f".reg .b{type.bits} a{n}; ld.param.b{type.bits} a{n}, [p{n}];")
            continue
        lines.append(f"ld.param.u8 t, [p{n}]; and.b32 t, t, 1;")
        if type is CARRY:
            lines.append("add.cc.u32 t, t, -1;")
        else:
            lines.append(f".reg .pred a{n}; setp.ne.u32 a{n}, t, 0;")

    numbers = iter(range(len(parameters)))
    sources = [
        str(_TRUTH_TABLE) if type is TABLE else f"a{next(numbers)}"
        for type in form.operands
        if type is not CARRY
    ]
    written = [type for type in form.results if type is not CARRY]
    lines += [
        f".reg .{'pred' if t.bits == 1 else f'b{t.bits}'} d{n};" for n, t in enumerate(written)
    ]
    lines.append(f"{form} {'|'.join(f'd{n}' for n in range(len(written)))}, {', '.join(sources)};")

    bits = _result_bits(form)
    for n, type in enumerate(form.results):
        if type is CARRY:
            lines.append("addc.u32 t, 0, 0; cvt.u64.u32 wide, t;")
        elif type.bits == 1:
            lines.append(f"selp.b64 wide, 1, 0, d{n};")
        lines.append(
            f"st.param.b{bits} [r+{n * bits // 8}], {'wide' if type.bits == 1 else f'd{n}'};"
        )
    result = f".param .align {bits // 8} .b8 r[{len(form.results) * bits // 8}]"
    body = "".join(f"  {line}\n" for line in (*lines, "ret;"))
    return f".func ({result}) {name}({', '.join(parameters)})\n{{\n{body}}}\n"
