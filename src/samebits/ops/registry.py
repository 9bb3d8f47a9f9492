"""Declare operations, and find the one that an instruction spells."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from samebits.ir.values import Global, Instruction, Verbatim
from samebits.ops.op import Expr, Form, Op

_BY_TEXT: dict[str, Op] = {}
_OVERLOADED: dict[str, Op] = {}
_TYPE_SUFFIXES = re.compile(r"(\.(v\d+)?(i\d+|b?f16|f32|f64|half|bfloat|float|double))+$")
_PTX_16_BIT = ("f16", "f16x2", "bf16", "bf16x2")


def instruction(text: str, form: Form, **fields: Any) -> Op:
    op = _BY_TEXT[text] = Op(text, form, text, takes_vectors=True, **fields)
    return op


def intrinsic(text: str, **fields: Any) -> Op:
    """An intrinsic, by its name after `llvm.`. LLVM's own take vectors; a target's only if told."""
    stem = text.partition(".{")[0]
    generic = not text.startswith(("nvvm.", "amdgcn."))
    fields.setdefault("takes_vectors", generic or "{ptx}" in text)
    op = Op(stem, Form.CALL, f"llvm.{text}", **fields)
    if "{ptx}" in text:
        _BY_TEXT.update({f"@{op.text.format(ptx=name)}": op for name in _PTX_16_BIT})
    elif "{" in text:
        _OVERLOADED[f"@llvm.{stem}{op.suffix}"] = op
    else:
        _BY_TEXT[f"@{op.text}"] = op
    return op


def asm(name: str, template: str, constraints: str, **fields: Any) -> Op:
    """Inline assembly with no side effects. Operands are taken whole, vectors included."""
    fields.setdefault("takes_vectors", True)
    return Op(name, Form.ASM, template, constraints=constraints, **fields)


def composite(**fields: Any) -> Callable[[Callable[..., Expr]], Op]:
    """Name the expression that the decorated function builds, on vectors too unless told."""

    def declare(expansion: Callable[..., Expr]) -> Op:
        fields.setdefault("takes_vectors", True)
        return Op(expansion.__name__, Form.COMPOSITE, expansion=expansion, **fields)

    return declare


def find_op(parsed: Instruction) -> Op | None:
    if parsed.opcode != "call":
        return _BY_TEXT.get(f"{parsed.opcode} {parsed.predicate}".rstrip())
    if not isinstance(parsed.callee, Global):
        return None
    constants = (value for value in parsed.operands if isinstance(value, Verbatim))
    return _find_intrinsic(parsed.callee.name, "".join(f", {v.type} {v.text}" for v in constants))


@lru_cache(maxsize=1024)
def _find_intrinsic(callee: str, suffix: str) -> Op | None:
    return _BY_TEXT.get(callee) or _OVERLOADED.get(_TYPE_SUFFIXES.sub("", callee) + suffix)
