"""Count instructions the one way that all our figures use.

NVIDIA: SASS up to the last EXIT, without NOP. AMD: the vector ALU's instructions and s_nop.
"""

import re
from collections import Counter

from samebits.codegen.binary import assemble, disassemble_cubin, is_ptx
from samebits.records import Record

_SASS_SECTION = re.compile(r"^\s*\.section\s+\.text\.([^,\s]+)", re.MULTILINE)
_SASS_OPCODE = re.compile(r"/\*[0-9a-f]{4,}\*/\s+\{?\s*(?:@!?\w+\s+)?([A-Z][\w.]*)")
_SASS_MEMORY = re.compile(r"(LD|ST)(G|S|L|SM|GSTS)?\b|ATOM|REDG?\b")
_SASS_SPILL = re.compile(r"(LD|ST)L\b")
_AMDGCN_MEMORY = re.compile(r"(global|flat|buffer|scratch|ds)_")
_AMDGCN_SPILL = re.compile(r"Folded (?:Spill|Reload)")
_AMDGCN_ENCODING = re.compile(r"_e(32|64)$")
_FUNCTION = re.compile(r"-- Begin function ([^\n]+)\n(.*?)\n[^\n]*-- End function", re.DOTALL)
_STATEMENT = re.compile(r"^[ \t]*(?:\{\s*)?(?![\w.$]+:\s)(@?!?%?[a-z][^\n]*)", re.MULTILINE)


class Count(Record):
    opcodes: Counter[str]
    memory: int = 0
    spills: int = 0

    @property
    def instructions(self) -> int:
        return self.opcodes.total()

    def __add__(self, other: "Count") -> "Count":
        return Count(
            self.opcodes + other.opcodes, self.memory + other.memory, self.spills + other.spills
        )


def count_functions(assembly: str) -> dict[str, Count]:
    """The count of each function of LLVM's PTX or AMDGCN. PTX needs ptxas and nvdisasm."""
    if is_ptx(assembly):
        counts = count_cubin(assemble(assembly))
        return {name: counts[name] for name in function_statements(assembly) if name in counts}
    return {name: _count_amdgcn(body) for name, body in function_statements(assembly).items()}


def count_cubin(cubin: bytes) -> dict[str, Count]:
    _, *parts = _SASS_SECTION.split(disassemble_cubin(cubin))
    return {name: _count_sass(code) for name, code in zip(parts[::2], parts[1::2], strict=True)}


def count_module(assembly: str) -> Count:
    return sum(count_functions(assembly).values(), Count(Counter()))


def function_statements(assembly: str) -> dict[str, list[str]]:
    """Each function's instructions as written, without labels and directives."""
    return {name: _STATEMENT.findall(body) for name, body in _FUNCTION.findall(assembly)}


def _count_sass(section: str) -> Count:
    opcodes = [opcode for opcode in _SASS_OPCODE.findall(section) if opcode != "NOP"]
    last = "EXIT" if "EXIT" in opcodes else "RET"
    ends = [index + 1 for index, opcode in enumerate(opcodes) if opcode.startswith(last)]
    opcodes = opcodes[: max(ends, default=len(opcodes))]
    return Count(
        Counter(opcodes),
        memory=sum(1 for opcode in opcodes if _SASS_MEMORY.match(opcode)),
        spills=sum(1 for opcode in opcodes if _SASS_SPILL.match(opcode)),
    )


def _count_amdgcn(statements: list[str]) -> Count:
    opcodes = [_AMDGCN_ENCODING.sub("", statement.split()[0]) for statement in statements]
    return Count(
        Counter(opcode for opcode in opcodes if opcode.startswith(("v_", "s_nop"))),
        memory=sum(1 for opcode in opcodes if _AMDGCN_MEMORY.match(opcode)),
        spills=sum(1 for statement in statements if _AMDGCN_SPILL.search(statement)),
    )
