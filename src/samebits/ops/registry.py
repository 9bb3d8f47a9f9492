"""Declare operations."""

from collections.abc import Callable
from typing import Any

from samebits.ops.op import Expr, Form, Op

BY_TEXT: dict[str, Op] = {}
OVERLOADED: dict[str, Op] = {}
"""Intrinsics by their names without the types."""


def instruction(text: str, form: Form, **fields: Any) -> Op:
    op = BY_TEXT[text] = Op(text, form, text, takes_vectors=True, **fields)
    return op


def intrinsic(text: str, **fields: Any) -> Op:
    """An intrinsic, by its name after `llvm.`. LLVM's own take vectors; a target's only if told."""
    stem = text.partition(".{")[0]
    generic = not text.startswith(("nvvm.", "amdgcn."))
    fields.setdefault("takes_vectors", generic or "{ptx}" in text)
    op = Op(stem, Form.CALL, f"llvm.{text}", **fields)
    if "{" in text:
        OVERLOADED[f"@llvm.{stem}{op.suffix}"] = op
    else:
        BY_TEXT[f"@{op.text}"] = op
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
