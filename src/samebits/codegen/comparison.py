"""`compile --diff`: each function as LLVM alone compiles it, beside ours."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

from samebits.codegen.binary import relocatable_cubin
from samebits.codegen.counting import count_cubin, count_functions, function_statements
from samebits.codegen.driver import Compiled, compile_prepared, generate, refuse_unknown_intrinsics
from samebits.codegen.options import CompileOptions
from samebits.codegen.prepare import Prepared, prepare, with_contract_flags
from samebits.codegen.source import Source, SourceLike, read_source
from samebits.errors import InputError, MissingTool, SamebitsError

COLUMN = 60
_ALIGNED_AT_ONCE = 4000


def compare_source(source: SourceLike | Source, options: CompileOptions) -> Compiled:
    """A result whose `text` is the comparison."""
    source = read_source(source)
    try:
        prepared = prepare(source, options)
        ours = compile_prepared(prepared, source.name, options.replace(remarks=True))
    except SamebitsError as error:
        raise error.at(file=source.name) from None
    lines = [f"{source.name or '<text>'} on {ours.target}"]
    try:
        theirs = _plain_assembly(prepared)
    except InputError as error:
        theirs = ""
        lines.append(f"LLVM alone fails: {error.message}")
    lines += _functions(theirs, ours)
    remarks = ours.remarks if options.remarks else ()
    return ours.replace(text="\n".join([*lines, "", ""]), remarks=remarks)


def _plain_assembly(prepared: Prepared) -> str:
    ir = with_contract_flags(prepared.ir, prepared.fp_contract)
    refuse_unknown_intrinsics(ir, prepared)
    return generate(ir, prepared)[0]


def _functions(theirs: str, ours: Compiled) -> Iterator[str]:
    their_code, our_code = function_statements(theirs), function_statements(ours.text)
    unit = "SASS instructions" if ours.target.startswith("sm_") else "vector instructions and s_nop"
    try:
        their_counts, our_counts = _counts(theirs), _counts(ours.text)
    except (MissingTool, InputError) as error:
        cause = " ".join(error.message.splitlines()[:2])
        unit = f"PTX instructions, which say little of the SASS ({cause})"
        their_counts, our_counts = (
            {name: len(code) for name, code in functions.items()}
            for functions in (their_code, our_code)
        )
    rules: dict[str, Counter[str]] = defaultdict(Counter)
    for remark in (each for each in ours.remarks if each.fired):
        rules[_as_symbol(remark.function)][remark.rule] += 1
    for name, code in our_code.items():
        fired = rules[_as_symbol(name)]
        counts = f"LLVM {their_counts.get(name, '-')}, samebits {our_counts.get(name, '-')}"
        yield f"\n@{name}: {counts} {unit}"
        yield "rules: " + (", ".join(f"{rule} x{n}" for rule, n in fired.most_common()) or "none")
        yield f"\n{'LLVM':{COLUMN}}   samebits"
        yield from _side_by_side(_tidy(their_code.get(name, [])), _tidy(code))


def _as_symbol(name: str) -> str:
    """LLVM respells what PTX does not allow in a name, and drops the mark of a literal one."""
    return re.sub(r"[^\w$]", "_$_", name.removeprefix("\x01"), flags=re.ASCII)


def _counts(assembly: str) -> dict[str, int]:
    counts = count_functions(assembly)
    if len(counts) < len(function_statements(assembly)):  # ptxas merges callees into their kernels
        counts = count_cubin(relocatable_cubin(assembly)) | counts
    return {name: count.instructions for name, count in counts.items()}


def _tidy(statements: list[str]) -> list[str]:
    return [" ".join(statement.split()) for statement in statements]


def _side_by_side(left: list[str], right: list[str]) -> Iterator[str]:
    """Aligning is quadratic, so a long function is cut into parts."""
    parts = max(len(left), len(right)) // _ALIGNED_AT_ONCE + 1
    for part in range(parts):
        yield from _aligned(
            *(
                side[len(side) * part // parts : len(side) * (part + 1) // parts]
                for side in (left, right)
            )
        )


def _aligned(left: list[str], right: list[str]) -> Iterator[str]:
    """Aligned by opcode, since registers are numbered afresh. The marks are those of sdiff."""
    left_opcodes, right_opcodes = ([line.split()[0] for line in side] for side in (left, right))
    matcher = SequenceMatcher(None, left_opcodes, right_opcodes)
    for tag, left_start, left_end, right_start, right_end in matcher.get_opcodes():
        pairs = zip_longest(left[left_start:left_end], right[right_start:right_end], fillvalue="")
        for theirs, ours in pairs:
            mark = " " if tag == "equal" else "|" if theirs and ours else "<" if theirs else ">"
            yield f"{theirs:{COLUMN}} {mark} {ours}".rstrip()
