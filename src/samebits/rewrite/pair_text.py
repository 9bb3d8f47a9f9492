"""Write a rule instance as `@src` and `@tgt`, with the spelling that the compiler emits."""

from collections.abc import Sequence

from samebits.formats import Environment
from samebits.ir.attributes import spell_environment
from samebits.ops.op import LEAF, Expr
from samebits.ops.spelling import NO_FLAGS, Flags, Operand, Speller
from samebits.rewrite.conditions import Condition, Flagged
from samebits.targets import Target


def pair_text(
    match: Expr,
    emit: Expr,
    needs: Sequence[Condition],
    kept: Flags,
    mode: Environment,
    target: Target,
) -> str:
    speller = Speller("%v")
    leaves = sorted((part for part in match.walk() if part.op is LEAF), key=repr)
    parameters = ", ".join(f"{leaf.type} %{leaf.value}" for leaf in leaves)
    flags = {match: kept}
    for need in needs:
        if isinstance(need, Flagged):
            flags[need.subject] = flags.get(need.subject, NO_FLAGS) | {need.flag}

    def define(name: str, root: Expr, assumptions: Sequence[Expr], flags: dict[Expr, Flags]) -> str:
        speller.start_block()
        known = {leaf: Operand(leaf.type, f"%{leaf.value}") for leaf in leaves}
        for need in needs:
            root = need.seen(root)
        result = speller.typed(speller.expression(root, known, flags))
        for assumption in assumptions:
            truth = speller.expression(assumption, known)
            for index in range(truth.type.lanes):
                speller.lines.append(f"call void @llvm.assume({speller.typed(truth.lane(index))})")
                speller.declarations["@llvm.assume"] = "declare void @llvm.assume(i1)"
        body = "".join(f"  {line}\n" for line in (*speller.lines, f"ret {result}"))
        speller.lines.clear()
        return f"define {root.type} @{name}({parameters}) #0 {{\n{body}}}\n"

    assumptions = [assumption for need in needs if (assumption := need.assumption())]
    source = define("src", match, assumptions, flags)
    # What `emit` reuses of the match keeps its flags; the root is made anew.
    replacement = define("tgt", emit, (), {emit: kept} | flags | {match: NO_FLAGS})
    attributes = f'attributes #0 = {{ "target-cpu"="{target.name}" {spell_environment(mode)} }}\n'
    triple = f'target triple = "{target.triple}"\n'
    return "\n".join((triple, source, replacement, *speller.declarations.values(), attributes))
