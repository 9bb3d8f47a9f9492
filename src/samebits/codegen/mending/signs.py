"""Keep the optimiser from losing the sign of a zero or of a NaN."""

import re

from samebits.codegen import llvm
from samebits.ir.attributes import FAST_MATH
from samebits.ir.literals import FLOAT_TYPE, NAME
from samebits.ir.module import Function, Module

_LOOSE_ROOT = re.compile(r"(?m)^( +%[^@\n]* call(?: [a-z]+)*?) (nsz|fast)(?= [^@\n]*@llvm\.sqrt\.)")
_WITHOUT_NSZ = {"nsz": "", "fast": "".join(f" {flag}" for flag in FAST_MATH if flag != "nsz")}
_SIZE = re.compile(rf"= (?:tail )?call [^@]*@llvm\.fabs\.\w+\([^%]*(%{NAME})\)")
_WIDENING = re.compile(
    rf"%{NAME} = fpext (?:[a-z]+ )*?(?P<narrow>{FLOAT_TYPE}) "
    rf"(?P<operand>%{NAME}) to (?P<wide>{FLOAT_TYPE})"
)


def without_loose_roots(printed: str) -> str:
    """The optimiser takes a root with nsz never to be -0, which the back end leaves it."""
    return _LOOSE_ROOT.sub(lambda root: root[1] + _WITHOUT_NSZ[root[2]], printed)


def with_sizes_after_widening(optimised: str) -> str:
    """The optimiser makes fpext(fabs(x)) of fabs(fpext(x)), which leaves a NaN's sign open."""
    if "@llvm.fabs." not in optimised or "= fpext " not in optimised:
        return optimised
    module = Module(optimised)
    bodies = {function: _sizes_last(function) for function in module.definitions}
    return llvm.call("normalise", module.with_bodies(bodies))[0]


def _sizes_last(function: Function) -> str:
    statements, texts = function.statements, {}
    sizes = {each.name: size[1] for each in statements if (size := _SIZE.search(each.text))}
    for statement in statements:
        widening = _WIDENING.match(statement.text)
        if widening and widening["operand"] in sizes:
            name, wide = f"%samebits.wide.{statement.start}", widening["wide"]
            texts[statement] = (
                f"{name} = fpext {widening['narrow']} {sizes[widening['operand']]} to {wide} "
                f"{statement.name} = call {wide} @llvm.fabs({wide} {name})"
                + statement.text[widening.end() :]
            )
    return function.edited_body(texts)
