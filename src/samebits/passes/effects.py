"""What a statement can do to memory, as far as its text shows."""

from samebits.ir.body import Statement
from samebits.ir.parser import BINARY, CASTS
from samebits.ops.reading import without_type_suffixes
from samebits.ops.registry import OVERLOADED

_PURE = {
    *(*BINARY, *CASTS, "fneg", "icmp", "fcmp", "select", "freeze", "getelementptr", "phi"),
    *("extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"),
}


def is_pure(statement: Statement) -> bool:
    """Whether it surely reads and writes nothing, and goes on to the next statement."""
    if statement.opcode in _PURE or statement.is_debug:
        return True
    return without_type_suffixes(statement.callee) in OVERLOADED
