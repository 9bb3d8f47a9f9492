"""Say roughly where a pointer points. Two places overlap only if equal, or if one is ANYWHERE."""

from collections.abc import Hashable

from samebits.ir.module import Function
from samebits.ir.values import Expression, Global, Instruction, Local, Value
from samebits.passes.reproducible.statements import Statements

Place = Hashable
ANYWHERE = "anywhere"
_BY_ADDRESS_SPACE = {3: "shared", 4: "constant"}
_DERIVING = ("getelementptr", "bitcast", "addrspacecast")


class Places:
    def __init__(self, function: Function, statements: Statements) -> None:
        self._function = function
        self._definitions = {s.name: parsed for s, parsed in statements.items()}
        self._known: dict[str, Place] = {}
        for _, name, attributes in function.header.parameters if function.is_kernel else ():
            self._known[name] = (function, name) if "noalias" in attributes else "global"

    def of(self, pointer: Value) -> Place:
        passed = []
        while not (place := self._evident(pointer)):
            source = self._definition(pointer)
            if source is None or source.opcode not in _DERIVING:
                place = ANYWHERE
                break
            if isinstance(pointer, Local):
                # For the moment: in unreachable code a pointer may derive from itself.
                self._known[pointer.name] = ANYWHERE
                passed.append(pointer.name)
            pointer = source.operands[0]
        self._known.update(dict.fromkeys(passed, place))
        return place

    def _evident(self, pointer: Value) -> Place | None:
        if place := _BY_ADDRESS_SPACE.get(pointer.type.scalar.address_space):
            return place
        if isinstance(pointer, Global):
            return "global"
        if not isinstance(pointer, Local):
            return None
        source = self._definition(pointer)
        if source and source.opcode == "alloca":
            return self._function, pointer.name
        return self._known.get(pointer.name)

    def _definition(self, pointer: Value) -> Instruction | None:
        if isinstance(pointer, Expression):
            return pointer.instruction
        return self._definitions.get(pointer.name) if isinstance(pointer, Local) else None
