"""Cut LLVM's assembly down to what can take part in a hazard of its inline assembly.

Every short path through inline assembly is whole in the excerpt, and the excerpt has no path that
the original lacks: where code is left out, the program ends.
"""

from typing import NamedTuple

from samebits.patterns import regex

_INLINE = regex(r";;#ASMSTART(?s:.*?);;#ASMEND")
_INSTRUCTION = regex(r"[ \t]+[a-z]")
_FLOW = regex(r"\.LBB|[ \t]+s_(?:c?branch|set_?pc)")
"""A block's label, or a branch."""


class Excerpt(NamedTuple):
    text: str
    lines: list[int]
    """For each of its lines, the index of that line in the original."""


def around_inline_asm(text: str, reach: int, counted: str = "") -> Excerpt:
    """It goes `reach` instructions each way, of those whose opcode starts with `counted`."""
    lines = text.split("\n")
    inline = _inline_lines(text)
    edges = [n for n in inline if n - 1 not in inline or n + 1 not in inline]
    kept = inline | _near(lines, edges, reach, counted, inline)
    if any(_FLOW.match(lines[n]) for n in kept):
        flow = [n for n, line in enumerate(lines) if _FLOW.match(line)]
        kept |= _near(lines, flow, reach, counted, set(flow))
    chosen: list[tuple[int, str]] = []
    for n in sorted(kept):
        if n - 1 not in kept:
            chosen.append((n, "s_endpgm"))
        if n in inline or _INSTRUCTION.match(lines[n]) or _FLOW.match(lines[n]):
            chosen.append((n, lines[n]))
    return Excerpt("\n".join(line for _, line in chosen), [n for n, _ in chosen])


def _inline_lines(text: str) -> set[int]:
    found: set[int] = set()
    line = position = 0
    for block in _INLINE.finditer(text):
        line += text.count("\n", position, block.start())
        position = block.start()
        found.update(range(line, line + block[0].count("\n") + 1))
    return found


def _near(
    lines: list[str], starts: list[int], reach: int, counted: str, ends: set[int]
) -> set[int]:
    """A walk stops at any of `ends`, from where another goes on, or at the end of a function."""
    found = set(starts)
    for start in starts:
        for onward in (range(start - 1, -1, -1), range(start + 1, len(lines))):
            left = reach
            for n in onward:
                line = lines[n]
                if not left or n in ends or line.startswith(("\t.section", "\t.text")):
                    break
                found.add(n)
                left -= bool(_INSTRUCTION.match(line)) and line.lstrip().startswith(counted)
    return found
