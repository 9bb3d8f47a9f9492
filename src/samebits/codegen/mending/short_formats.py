"""Keep the optimiser from taking f16 for a wider bf16.

It narrows arithmetic between conversions by precision alone, so a bf16 overflows as an f16, and an
f16 `frem` is even read as bf16 bits. For the length of the run, a bf16 conversion is a plain call.
"""

import re

from samebits.ir.attributes import INFERRED, PURE
from samebits.ir.literals import FLOAT_TYPE, NAME

_PREFIX = "samebits.converted."
_MAY_CONFUSE = re.compile(r"\b(?:half|frem)\b")  # A constant divisor counts as an f16.
_CONVERSION = re.compile(
    rf"(?m)^(?P<head> +%{NAME} = )(?P<opcode>fpext|fptrunc) (?P<flags>(?:[a-z]+ )*?)"
    rf"(?P<source>{FLOAT_TYPE}) (?P<operand>.*) to (?P<result>{FLOAT_TYPE})"
)
_CALL = re.compile(
    rf"= (?:tail )?call (?P<flags>(?:[a-z]+ )*?){INFERRED}(?P<result>{FLOAT_TYPE}) "
    rf'@"{_PREFIX}(?P<opcode>\w+) [^"]*"'
    rf"\((?P<source>{FLOAT_TYPE}) {INFERRED}(?P<operand>.*)\)(?: #\d+)?"
)
_DECLARATION = re.compile(rf'(?m)^declare [^@\n]*@"{_PREFIX}.*')


def with_bf16_conversions_hidden(printed: str) -> str:
    if "bfloat" not in printed or not _MAY_CONFUSE.search(printed):
        return printed
    declarations = set()

    def as_call(cast: re.Match[str]) -> str:
        opcode, source, result = cast["opcode"], cast["source"], cast["result"]
        if "bfloat" not in source + result:
            return cast[0]
        callee = f'{result} @"{_PREFIX}{opcode} {source} {result}"'
        declarations.add(f"declare {callee}({source}) {PURE}\n")
        return f"{cast['head']}call {cast['flags']}{callee}({source} {cast['operand']})"

    return _CONVERSION.sub(as_call, printed) + "".join(sorted(declarations))


def with_bf16_conversions_back(optimised: str) -> str:
    cast = r"= \g<opcode> \g<flags>\g<source> \g<operand> to \g<result>"
    return _DECLARATION.sub("", _CALL.sub(cast, optimised))
