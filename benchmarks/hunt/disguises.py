"""The known faults with some operands in disguise: steps that LLVM folds away before it errs."""

import re
from collections.abc import Iterator, Sequence
from random import Random

from benchmarks.hunt.faults import FAULTS, Fault
from benchmarks.hunt.programs import Program
from samebits.ir.body import Block
from samebits.ir.literals import spell_scalar
from samebits.ir.module import Module
from samebits.ir.types import DOUBLE, I1, I32, Type, integer
from samebits.ir.values import Local
from samebits.rewrite.risks.kinds import lacks_16_bit_registers
from samebits.targets import find_target

# Each makes `@` of `X`. `@a` and `@b` are steps on the way, and `$1` is the constant 1.
_DISGUISES = (
    "@ = fmul T X, $1",
    "@ = fadd T X, $-0",
    "@ = fadd nsz T $0, X",
    "@ = fsub T X, $0",
    "@ = fdiv T X, $1",
    "@a = fneg T X; @ = fneg T @a",
    "@a = fneg T X; @ = fmul T @a, $-1",
    "@a = fsub T $-0, X; @ = fdiv T @a, $-1",
    "@ = call T @llvm.fma(T X, T $1, T $-0)",
    "@ = call T @llvm.minnum(T X, T X)",
    "@ = call T @llvm.maxnum(T X, T $nan)",
    "@ = call T @llvm.minimum(T X, T $inf)",
    "@ = call T @llvm.copysign(T X, T X)",
    "@ = call T @llvm.canonicalize(T X)",
    "@ = call T @llvm.ldexp(T X, EXPONENT zeroinitializer)",
    "@a = fpext T X to WIDE; @ = fptrunc WIDE @a to T",
    "@a = fcmp olt T X, $2; @ = select TEST @a, T X, T X",
    "@a = fcmp olt T X, X; @ = select TEST @a, T $2, T X",
    "@a = fcmp ule T X, $inf; @ = select TEST @a, T X, T $2",
    "@a = fcmp nnan uno T X, X; @ = select TEST @a, T $nan, T X",
    "@a = fadd T $0.5, $0.5; @ = fmul T X, @a",
    "@a = fsub nnan T X, X; @ = fsub T X, @a",
    "@a = bitcast T X to WORD; @b = xor WORD @a, zeroinitializer; @ = bitcast WORD @b to T",
    "@ = freeze T X",
    "br label @a; LABEL @ = phi T [ X, PREVIOUS ]",
    "@a = insertvalue [1 x T] poison, T X, 0; @ = extractvalue [1 x T] @a, 0",
    "store T X, ptr addrspace(SPACE) %cell; @ = load T, ptr addrspace(SPACE) %cell",
)
_OPERAND = re.compile(r"splat \((?:half|bfloat|float|double) [^)]*\)|%[\w.]+|-?\d+\.\d+|0x\w+")
_PLACEHOLDER = re.compile(r"@(?!llvm)|\$-?[\w.]+|\b[A-Z]+\b")


def disguised_faults(seeds: range, targets: Sequence[str], most: int = 3) -> Iterator[Program]:
    """Half are for the fault's own processor, and half for any of its vendor's."""
    faults = [
        fault
        for fault in FAULTS
        if not re.search("frem|powi|inreg", fault.body + fault.signature)
        and re.search(r"half|float|double", fault.body)
    ]
    for seed in seeds:
        random = Random(seed)
        fault = random.choice(faults)
        own = find_target(fault.target)
        kin = [
            target.name
            for target in map(find_target, targets)
            if target.isa is own.isa
            and lacks_16_bit_registers(target) == lacks_16_bit_registers(own)
        ]
        if kin and (random.random() < 0.5 or own.name not in targets):
            fault = fault._replace(target=random.choice(kin))
        if kin:
            count = random.randint(min(most, 1), most)
            yield _disguised(fault, random, count).program._replace(label=f"disguise {seed}")


def float_operands(
    program: Program, *, with_result: bool = False
) -> Iterator[tuple[int, Block, Type, re.Match[str]]]:
    """Each with the index of its line in the body, which holds one instruction a line."""
    (function,) = Module(program.text).definitions
    lines = program.text.split("\n")[1:]
    statements = [(block, s) for block in function.blocks for s in block.statements]
    for index, (block, statement) in enumerate(statements if with_result else statements[:-1]):
        operands = () if statement.opcode == "phi" else function.module.parse(statement).operands
        tokens = _OPERAND.finditer(lines[index], lines[index].find("=") + 1)
        for token in tokens:
            is_name = token[0][0] == "%"
            for value in operands:
                has_its_shape = not is_name and value.type.is_vector == ("splat" in token[0])
                is_it = token[0] == value.name if isinstance(value, Local) else has_its_shape
                if is_it and value.type.format:
                    yield index, block, value.type, token
                    break


def _disguised(fault: Fault, random: Random, count: int) -> Fault:
    space = 5 if fault.target.startswith("gfx") else 0
    for step in range(count):
        lines = [f"  {line}" for line in fault.body.split("; ")]
        if not (choices := list(float_operands(fault.program))):
            break
        index, block, type, token = random.choice(choices)
        template = random.choice(_DISGUISES)
        is_split = "LABEL" in template and "phi" in fault.body
        if is_split or ("WIDE" in template and type.scalar is DOUBLE):
            continue
        name = f"%d{step}"
        words = {"X": token[0], "@": name, "LABEL": f"d{step}a:", "PREVIOUS": block.label}
        steps = filled(template, type, words | {"SPACE": str(space)})
        lines[index] = (
            f"{steps}; {token.string[: token.start()]}{name}{token.string[token.end() :]}"
        )
        if "%cell" in steps and "%cell" not in fault.body:
            lines.insert(0, f"%cell = alloca {type}, align 16, addrspace({space})")
        elif "%cell" in steps:
            continue
        fault = fault._replace(body="; ".join(map(str.strip, lines)))
    return fault


def filled(template: str, type: Type, words: dict[str, str]) -> str:
    format, lane = type.format, type.scalar
    assert format
    lanes = {"T": lane, "WIDE": DOUBLE, "TEST": I1, "EXPONENT": I32, "WORD": integer(format.bits)}
    words = words | {word: type.with_scalar(each).text for word, each in lanes.items()}

    def fill(placeholder: re.Match[str]) -> str:
        if placeholder[0] in words:
            return words[placeholder[0]]
        number = spell_scalar(lane, format.encode(float(placeholder[0][1:])))
        return f"splat ({lane} {number})" if type.is_vector else number

    return _PLACEHOLDER.sub(fill, template)
