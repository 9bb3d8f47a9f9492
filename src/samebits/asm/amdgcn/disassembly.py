"""Respell what `llvm-objdump -d` prints as assembly, line for line."""

import re

from samebits.patterns import regex

_HEADING = regex(r"[0-9a-f]{8,16} <(.+)>:\s*")
_BANNER = regex(r".*\sfile format elf64-amdgpu\s*|Disassembly of section (\S+):\s*|\s*\.\.\.\s*")
_ADDRESS = regex(r"// ([0-9A-F]{12}): ")
_BRANCH = regex(r"\s*(s_branch|s_cbranch_\w+) (\d{1,5}|L\d+)\b")
_OWN_LABEL = regex(r"L\d+")
_DISASSEMBLY = regex(r"^[0-9a-f]{16} <.+>:\s*$", re.M)


def is_disassembly(text: str) -> bool:
    return ">:" in text and bool(_DISASSEMBLY.search(text))


def as_assembly(text: str) -> str:
    """Each instruction gets a label that names its address."""
    return "\n".join(map(_respelled, text.split("\n")))


def _respelled(line: str) -> str:
    if heading := _HEADING.fullmatch(line):
        return f".{heading[1]}:" if _OWN_LABEL.fullmatch(heading[1]) else f'"{heading[1]}":'
    if banner := _BANNER.fullmatch(line):
        return f".section {banner[1]}" if banner[1] else ""
    place = _ADDRESS.search(line)
    if place is None:
        return line
    address = int(place[1], 16)
    if branch := _BRANCH.match(line):
        target = branch[2]
        if target.isdecimal():  # It counts words from the next instruction, in 16 signed bits.
            target = f"L_{address + 4 + 4 * ((int(target) ^ 0x8000) - 0x8000):x}"
        line = f"{branch[1]} .{target}"
    return f".L_{address:x}: {line}"
