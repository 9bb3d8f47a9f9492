"""The known faults with random operations put in, since most new faults lie next to old ones."""

from collections.abc import Iterator, Sequence
from random import Random

from benchmarks.hunt.disguises import disguised_faults, float_operands
from benchmarks.hunt.expressions import Expression
from benchmarks.hunt.programs import MODES, Builder, Program, Value

_STEPS = {"sign": 8, "bits": 3, "arithmetic": 8, "extremum": 4, "choice": 4}
_STEPS |= {"copysign": 3, "unary": 2, "fma": 3, "there_and_back": 2, "other": 6}


def varied_faults(seeds: range, targets: Sequence[str]) -> Iterator[Program]:
    for seed in seeds:
        random = Random(f"variant {seed}")
        for program in disguised_faults(range(seed, seed + 1), targets, most=0):
            for number in range(random.choice((1, 2, 2, 3))):
                program = _varied(program, random, f"%w{number}.")
            if program.mode == "ieee" and random.random() < 0.15:
                mode = random.choice(("flush-f32", "flush"))
                text = program.text.replace(" {\n", f"{MODES[mode]} {{\n", 1)
                program = program._replace(mode=mode, text=text)
            yield program._replace(label=f"variant {seed}")


def _varied(program: Program, random: Random, prefix: str) -> Program:
    """One operand, or the result, goes through one more step."""
    header, *lines = program.text.split("\n")
    if not (operands := list(float_operands(program, with_result=True))):
        return program
    index, _, type, token = random.choice(operands)
    assert type.format
    builder = Builder(type.lanes, program.target, prefix=prefix)
    expression = Expression(random, builder, most_parameters=0)
    expression.values = [
        Value(type.format, type.text, other[0])
        for place, _, other_type, other in operands
        if place <= index and other_type is type
    ]
    (step,) = random.choices(tuple(_STEPS), tuple(_STEPS.values()))
    new = getattr(expression, step)(Value(type.format, type.text, token[0]))
    lines[index] = f"{token.string[: token.start()]}{new.name}{token.string[token.end() :]}"
    lines[index:index] = builder.lines
    return program._replace(text="\n".join([header, *lines]))
