"""Drop what LLVM 23 and 24 have added that only permits, advises or describes."""

import re

from samebits.ir.attributes import FAST_MATH
from samebits.ir.literals import STRING

_HINT = re.compile(
    rf"""(?<![-\w$.%@!])(?:
        (?P<kept>[su]itofp)(?:\s+(?:fast|{"|".join(FAST_MATH)})\b)+
        |(?:nooutline|noipa|flatten|elementwise)(?![-\w$.:])
        |(?:prefalign|dead_on_return)\s*\(\s*\d+\s*\))
    |(?P<skipped>{STRING}|;[^\n]*)""",
    re.VERBOSE,
)


def without_newer_hints(text: str) -> str:
    return _HINT.sub(lambda hint: hint["skipped"] or (hint["kept"] or "") + _line_ends(hint), text)


def without_debug_field(text: str, kind: str, name: str) -> str:
    """Take the field `name` from each debug node of a `kind` such as `!DIBasicType`."""
    field = rf'{name}:(?:{STRING}|[^,()"])*'
    fields = re.compile(rf"(?<=\()\s*{field},?|,\s*{field}|({STRING})")

    def without_it(node: re.Match[str]) -> str:
        return fields.sub(lambda found: found[1] or _line_ends(found), node[0])

    return re.sub(rf'{kind}\((?:{STRING}|[^()"]|\([^()]*\))*+\)', without_it, text)


def _line_ends(dropped: re.Match[str]) -> str:
    return "\n" * dropped[0].count("\n")
