"""Programs whose operands go by way of memory, branches, loops and calls that LLVM sees through.

The programs are the known faults and the random expressions. Each gains two parameters: `%cells`,
which points to memory, and `%any`, an integer of which nothing is known.
"""

import re
from collections.abc import Iterator, Sequence
from random import Random

from benchmarks.hunt.disguises import disguised_faults, filled, float_operands
from benchmarks.hunt.expressions import random_expressions
from benchmarks.hunt.programs import Program
from samebits.ir.types import Type

_BOTH_WAYS = "br i1 @c, label @t, label @e; @t:; {}; br label @j; @e:; {}; br label @j; @j:"
_IDLE = "@u = add i32 %any, 1"
_PICK = "@ = phi T [ X, @t ], [ $2, @e ]"
_JOIN = f"{_BOTH_WAYS.format(_IDLE, 'store i8 0, CELL SPARE')}; {_PICK}"
_SELECT = "@ = select i1 @c, T X, T $2"
_OPEN = "@c = icmp slt i32 %any, 7"
_TRUE = (
    "@a = and i32 %any, 6; @c = icmp ult i32 @a, 7",
    "@a = or i32 %any, 1; @c = icmp ne i32 @a, 8",
    "@a = shl i32 %any, 1; @b = trunc i32 @a to i1; @c = xor i1 @b, true",
    "@a = add i32 %any, 3; @b = sub i32 @a, 3; @c = icmp eq i32 @b, %any",
    "@a = urem i32 %any, 5; @c = icmp slt i32 @a, 5",
    "@a = uitofp i32 %any to float; @c = fcmp oge float @a, 0.0",
    "@a = bitcast i32 %any to float; @b = call float @llvm.fabs(float @a); "
    "@c = fcmp uge float @b, -1.0",
    "@a = call i32 @llvm.ctpop(i32 %any); @c = icmp ule i32 @a, 32",
    "@g = icmp slt i32 %any, 7; br i1 @g, label @f, label @h; @f:; br label @k; @h:; br label @k; "
    "@k:; @a = phi float [ 1.0, @f ], [ 2.0, @h ]; @c = fcmp ogt float @a, 0.0",
    "br label @s; @s:; br label @l; @l:; @a = phi i32 [ 4, @s ], [ %any, @l ]; "
    "@b = icmp ne i32 %any, %any; br i1 @b, label @l, label @x; @x:; @c = icmp eq i32 @a, 4",
    "@a = icmp sgt i32 %any, -9; call void @llvm.assume(i1 @a); @c = icmp sgt i32 %any, -20",
    "store i8 1, CELL HERE; @a = load i8, CELL HERE; @c = icmp eq i8 @a, 1",
    "@c = icmp sgt i32 %any, -9; br i1 @c, label @k, label @x; @x:; RETURN; @k:",
    "@a = icmp sgt i32 %any, -9; br i1 @a, label @k, label @x; @x:; RETURN; @k:; "
    "@c = icmp sgt i32 %any, -20",
    "@b = sitofp i32 %any to float; @a = fcmp ogt float @b, -9.0; br i1 @a, label @k, label @x; "
    "@x:; RETURN; @k:; @c = fcmp ogt float @b, -9.0",
    "@a = add i32 %any, 3; br label @k; @k:; @b = add i32 3, %any; @c = icmp sge i32 @a, @b",
)
_UNSEEN = "store volatile T X, CELL HERE; @v = load volatile T, CELL HERE"

# As in `disguises`, each makes `@` of `X`. HERE and SPARE are this detour's own addresses.
_DETOURS = (
    *(f"{condition}; {use}" for condition in _TRUE for use in (_JOIN, _SELECT)),
    "store T X, CELL HERE; store i8 0, CELL SPARE; @ = load T, CELL HERE",
    "store T X, CELL HERE; @a = getelementptr i8, CELL SPARE, i32 -32; @ = load T, CELL @a",
    "@i = and i32 %any, 1; @a = getelementptr [32 x i8], CELL HERE, i32 @i; store T X, CELL @a; "
    "@k = shl i32 @i, 5; @b = getelementptr i8, CELL HERE, i32 @k; @ = load T, CELL @b",
    f"store T X, CELL HERE; {_OPEN}; {_BOTH_WAYS.format(_IDLE, 'store i8 0, CELL SPARE')}; "
    "@ = load T, CELL HERE",
    f"{_OPEN}; {_BOTH_WAYS.format('store T X, CELL HERE', 'store T X, CELL HERE')}; "
    "@ = load T, CELL HERE",
    "@a = bitcast T X to WORD; store WORD @a, CELL HERE; @ = load T, CELL HERE",
    "store T X, CELL HERE; @a = load WORD, CELL HERE; @ = bitcast WORD @a to T",
    "store T X, CELL HERE; @a = addrspacecast CELL HERE to ptr; @ = load T, ptr @a",
    "store T X, CELL HERE; @ = load T, CELL HERE; @a = load T, CELL HERE; store T @a, CELL SPARE",
    "@c = icmp ne i32 %any, 77; @ = select i1 @c, T X, T poison",
    "store T X, CELL HERE; fence release; @ = load T, CELL HERE",
    "store volatile T X, CELL HERE; @ = load T, CELL HERE",
    "@a = alloca [2 x T], addrspace(SPACE); @i = and i32 %any, 1; "
    "@b = getelementptr T, ptr addrspace(SPACE) @a, i32 @i; store T X, ptr addrspace(SPACE) @b; "
    "store i8 0, CELL SPARE; @ = load T, ptr addrspace(SPACE) @b",
    f"{_OPEN}; {_BOTH_WAYS.format('@a = fneg T X', '@b = fneg T X')}; "
    "@p = phi T [ @a, @t ], [ @b, @e ]; @ = fneg T @p",
    f"{_UNSEEN}; @c = fcmp oeq T @v, X; @w = ALL; br i1 @w, label @k, label @x; @x:; RETURN; @k:; "
    "@a = fneg T @v; @ = fneg T @a",
    f"{_UNSEEN}; @a = bitcast T @v to BITS; @b = bitcast T X to BITS; @c = icmp eq BITS @a, @b; "
    "br i1 @c, label @k, label @x; @x:; RETURN; @k:; @ = bitcast BITS @a to T",
    "br label @s; @s:; br label @l; @l:; @ = phi T [ X, @s ], [ @, @l ]; "
    "@i = phi i32 [ 0, @s ], [ @k, @l ]; @k = add i32 @i, 1; @c = icmp ult i32 @k, 3; "
    "br i1 @c, label @l, label @x; @x:",
    "br label @s; @s:; @a = and i32 %any, 0; br label @l; @l:; @ = phi T [ X, @s ], [ $2, @l ]; "
    "@c = icmp ne i32 @a, 0; br i1 @c, label @l, label @x; @x:",
    "@a = and i32 %any, 0; switch i32 @a, label @e [ i32 0, label @t ]; @t:; br label @j; "
    f"@e:; br label @j; @j:; {_PICK}",
    "@a = bitcast T X to WORD; @b = xor WORD @a, ONES; @c = xor WORD @b, ONES; "
    "@ = bitcast WORD @c to T",
    "@a = bitcast T X to BYTES; @ = bitcast BYTES @a to T",
    "@a = insertvalue { [1 x T] } poison, T X, 0, 0; @b = extractvalue { [1 x T] } @a, 0; "
    "@ = extractvalue [1 x T] @b, 0",
    "@a = and i32 %any, 6; switch i32 @a, label @t [ i32 1, label @e ]; @t:; br label @j; "
    f"@e:; br label @j; @j:; {_PICK}",
    "; ".join(["@.0 = fneg T X", *(f"@.{n + 1} = fmul T @.{n}, $1" for n in range(60))])
    + "; @ = fneg T @.60",
    "@a = fneg T X; br label @k; @k:; @ = fneg T @a",
)
_SCALAR_DETOURS = (
    "@a = insertelement <4 x T> splat (T $2), T X, i32 1; "
    "@b = insertelement <4 x T> splat (T $3), T X, i32 1; "
    f"{_OPEN}; {_BOTH_WAYS.format(_IDLE, 'store i8 0, CELL SPARE')}; "
    "@p = phi <4 x T> [ @a, @t ], [ @b, @e ]; @ = extractelement <4 x T> @p, i32 1",
    "@a = bitcast T X to BITS; @b = zext BITS @a to i128; @c = trunc i128 @b to BITS; "
    "@ = bitcast BITS @c to T",
    "@i = and i32 %any, 1; @a = insertelement <2 x T> poison, T X, i32 @i; "
    "@ = extractelement <2 x T> @a, i32 @i",
    "@a = insertelement <2 x T> splat (T $2), T X, i32 1; store <2 x T> @a, CELL HERE; "
    "@b = getelementptr T, CELL HERE, i32 1; @ = load T, CELL @b",
)
_SHARE_OF_FAULTS = 0.7
_LABEL = re.compile(r"^%(\w+:)$")


def detoured(
    seeds: range, targets: Sequence[str], modes: Sequence[str], widths: Sequence[int]
) -> Iterator[Program]:
    for seed in seeds:
        random, one = Random(-seed), range(seed, seed + 1)
        if random.random() < _SHARE_OF_FAULTS:
            programs = disguised_faults(one, targets, most=random.choice((0, 0, 1)))
        else:
            programs = random_expressions(one, targets, modes, widths)
        for program in programs:
            if "phi" not in program.text:
                text = _with_detours(program, random)
                yield program._replace(label=f"detour {seed}", text=text)


def _with_detours(program: Program, random: Random) -> str:
    header, *lines = program.text.split("\n")
    result = lines[-3].rpartition(" ")[0].strip()
    operands = list(float_operands(program))
    chosen = random.sample(operands, min(len(operands), random.choice((1, 1, 2, 3))))
    before: list[list[str]] = [[] for _ in lines]
    # From the right, so that each operand is still where it was found.
    for number, (index, _, type, token) in enumerate(sorted(chosen, key=lambda o: -o[3].start())):
        name = f"%e{number}"
        words = {
            "X": token[0],
            "@": name,
            "RETURN": f"{result} zeroinitializer",
            "CELL": "ptr addrspace(1)",
            "HERE": f"{name}here",
            "SPARE": f"{name}spare",
            "SPACE": "5" if program.target.startswith("gfx") else "0",
            **_words_for(type, name),
        }
        template = random.choice(_DETOURS + _SCALAR_DETOURS * (not type.is_vector))
        places = (
            f"HERE = getelementptr i8, CELL %cells, i32 {64 * number}; "
            "SPARE = getelementptr i8, CELL HERE, i32 32"
        )
        before[index] += filled(f"{places}; {template}", type, words).split("; ")
        lines[index] = f"{lines[index][: token.start()]}{name}{lines[index][token.end() :]}"
    steps = (step for new, line in zip(before, lines, strict=True) for step in (*new, line))
    start, _, rest = header.partition(")")
    header = f"{start}, ptr addrspace(1) align 32 %cells, i32 %any){rest}"
    return "\n".join([header, *(_LABEL.sub(r"\1", step) for step in steps)])


def _words_for(type: Type, name: str) -> dict[str, str]:
    tests, word = f"<{type.lanes} x i1>", f"i{type.scalar.bits}"
    return {
        "BITS": f"i{type.bits}",
        "BYTES": f"<{type.bits // 8} x i8>",
        "ONES": f"splat ({word} -1)" if type.is_vector else "-1",
        "ALL": f"extractelement {tests} {name}c, i32 0"
        if type.is_vector
        else f"and i1 {name}c, true",
    }
