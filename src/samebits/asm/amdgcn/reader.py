"""Read a file of AMDGCN assembly into functions, kernel descriptors and data.

Directives that cannot change what the code computes are dropped. One that can, and that is not
understood, becomes an instruction of its own name, so that the model refuses it by line.
"""

import re
from dataclasses import replace
from types import MappingProxyType

from samebits.asm.amdgcn.disassembly import as_assembly, is_disassembly
from samebits.asm.amdgcn.instructions import parse_instruction, parse_integer
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.syntax import Data, Function, Instruction, Module, Register
from samebits.errors import InputError, Unsupported
from samebits.patterns import regex

MAX_DATA_BYTES = 1 << 28

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = regex(rf"({_STRING})|;.*|//.*|^\s*#.*")
_BLOCK_COMMENT = regex(rf"{_STRING}|;.*|//.*|(/\*(?s:.*?)(?:\*/|\Z))")
_LABEL = regex(rf"([\w.$]+|{_STRING})[ \t]*:(?!:)\s*")
_ASSIGNMENT = regex(r"([\w.$]+)\s*=\s*(.+)")
_FUNCTION_TYPE = regex(r'^[ \t]*\.type[ \t]+"?([^\s,"]+)"?[ \t]*,[ \t]*@function', re.M)
_BRANCH_TARGET = regex(r"\bs_c?branch\w*[ \t]+([\w.$]+)")
_POINTER = regex(rf"([A-Za-z_.$][\w.$]*|{_STRING})([-+]\d{{1,12}})?")
_FAR_LABEL = regex(r"\(([\w.$]+)-\.Lpost_getpc\d+\)(?:&4294967295|>>32)$")
_SCRATCH_SIZE = regex(r"; ScratchSize: (\d{1,9})")
_ESCAPE = regex(rb"\\([0-7]{1,3}|.)", re.S)

_ESCAPES = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"b": b"\b", b"f": b"\f"}
_WIDTHS = {".byte": 1, ".short": 2, ".2byte": 2, ".long": 4, ".int": 4, ".4byte": 4, ".quad": 8}
_EMITTERS = {*_WIDTHS, ".zero", ".space", ".fill", ".ascii", ".asciz"}
_PREPROCESSING = {".macro", ".rept", ".irp", ".irpc", ".if", ".ifdef", ".ifndef", ".include"}
_S_NOP_0 = 0xBF800000


def parse(text: str) -> Module:
    text = text.removeprefix("\ufeff")
    if not is_disassembly(text):
        return _Reader(text).read()
    return replace(_Reader(as_assembly(text)).read(), is_disassembly=True)


def is_amdgcn(text: str) -> bool:
    """Whether text is AMDGCN assembly, as opposed to PTX or LLVM IR."""
    return bool(re.search(r"^[ \t]*(\.amdgcn_target|s_endpgm|s_setpc_b64)\b", text, re.M))


class _Reader:
    def __init__(self, text: str) -> None:
        if "/*" in text:
            text = _BLOCK_COMMENT.sub(lambda m: "\n" * m[1].count("\n") if m[1] else m[0], text)
        self.lines = enumerate(text.split("\n"), 1)
        self.module = Module()
        self.declared = set(_FUNCTION_TYPE.findall(text))
        self.branch_targets = set(_BRANCH_TARGET.findall(text))
        self.section = ".text"
        self.function: Function | None = None
        self.data: Data | None = None
        self.data_bytes = 0
        self.inline = False
        self.line = 0

    def read(self) -> Module:
        try:
            for line, text in self.lines:
                self.line = line
                if ";;#ASM" in text:
                    self.inline = ";;#ASMSTART" in text
                elif self.module.functions and (size := _SCRATCH_SIZE.match(text)):
                    next(reversed(self.module.functions.values())).scratch_bytes = int(size[1])
                self._statement(_without_comment(text))
        except (InputError, Unsupported) as error:
            raise error.at(line=self.line) from None
        for function in self.module.functions.values():
            _shorten_branches(function.instructions)
            for instruction in function.instructions:
                target = instruction.branch_target
                if target is not None and target not in function.labels:
                    message = f"the label '{target}' is not in this function"
                    raise InputError(message, line=instruction.line)
        return self.module

    def _statement(self, text: str) -> None:
        start = 0
        while label := _LABEL.match(text, start):
            self._label(label[1].strip('"'))
            start = label.end()
        text = text[start:]
        if not text:
            return
        if "=" in text and (assignment := _ASSIGNMENT.fullmatch(text)):
            self.module.symbols[assignment[1]] = assignment[2]
        elif text[0] == ".":
            name, *rest = text.split(None, 1)
            self._directive(name, rest[0] if rest else "")
        else:
            self._append(parse_instruction(text, self.line, inline=self.inline))

    def _append(self, instruction: Instruction) -> None:
        if self.function is None:
            self.function = self.module.functions.setdefault("", Function("", self.line))
        self.function.instructions.append(instruction)

    def _label(self, name: str) -> None:
        if not self.section.startswith(".text"):
            if self.section.startswith((".rodata", ".data", ".bss")):
                writable = not self.section.startswith((".rodata", ".data.rel.ro"))
                self.data = self.module.data[name] = Data(name, self.line, writable)
            return
        if name in self.declared or (not self.declared and self._may_start_function(name)):
            if name in self.module.functions:
                raise InputError(f"'{name}' is defined twice")
            self.function = self.module.functions[name] = Function(name, self.line)
        elif self.function is None and name in self.branch_targets:
            self.function = self.module.functions.setdefault("", Function("", self.line))
        if self.function is not None:
            if name in self.function.labels:
                raise InputError(f"'{name}' is defined twice")
            self.function.labels[name] = len(self.function.instructions)

    def _may_start_function(self, name: str) -> bool:
        return not name.startswith(".L") and name not in self.branch_targets

    def _directive(self, name: str, rest: str) -> None:
        if name in (".text", ".data", ".bss", ".rodata", ".section"):
            self.section = rest.partition(",")[0].strip('" \t') if name == ".section" else name
            self.data = None
        elif name in _EMITTERS:
            self._emit(name, rest)
        elif name in (".set", ".equ"):
            symbol, _, expression = rest.partition(",")
            self.module.symbols[symbol.strip()] = expression.strip()
        elif name == ".size":
            if self.function and rest.partition(",")[0].strip('" \t') == self.function.name:
                self.function = None
        elif name == ".amdgcn_target":
            found = re.search(r"gfx[^\":+]*", rest)
            first, named = self.module.processor, Processor.named(found[0] if found else rest)
            if first not in (None, named):
                raise InputError(
                    f"code for {named.name} follows that for another processor; give one at a time"
                )
            self.module.processor = named
        elif name == ".amdhsa_kernel":
            self._descriptor(rest.strip('"'))
        elif name == ".amdgpu_metadata":
            self.module.metadata_line = self.line
            self.module.metadata = "\n".join(self._block(".end_amdgpu_metadata"))
        elif name in (".amd_kernel_code_t", ".amdgpu_pal_metadata", ".amd_amdgpu_hsa_metadata"):
            self._block(f".end_{name[1:]}")
        elif name in _PREPROCESSING:
            raise Unsupported(f"the directive {name}: expand it first with llvm-mc")

    def _block(self, end: str) -> list[str]:
        body: list[str] = []
        for _, text in self.lines:
            if text.lstrip().startswith(end):
                return body
            body.append(text.rstrip())
        raise InputError(f"{end} is missing")

    def _descriptor(self, kernel: str) -> None:
        fields = self.module.descriptors[kernel] = {}
        for text in self._block(".end_amdhsa_kernel"):
            name, _, value = " ".join(_without_comment(text).split()).partition(" ")
            number = parse_integer(value)
            if name:
                fields[name.removeprefix(".amdhsa_")] = value if number is None else number

    def _emit(self, name: str, rest: str) -> None:
        if self.section.startswith(".text"):
            fill = [parse_integer(item.strip()) for item in rest.split(",")]
            if self.function is not None and fill[1:] != [4, _S_NOP_0]:
                text = f"{name} {rest}"
                self._append(Instruction(name, "", (), MappingProxyType({}), self.line, text))
        elif self.data is not None:
            contents = self._bytes(self.data, name, rest)
            self.data_bytes += len(contents)
            self.data.contents += contents

    def _bytes(self, data: Data, name: str, rest: str) -> bytes:
        if name in (".ascii", ".asciz"):
            end = b"\0" if name == ".asciz" else b""
            return b"".join(_unescape(string) + end for string in re.findall(_STRING, rest))
        parsed = [parse_integer(item.strip()) for item in rest.split(",")]
        if name == ".quad" and (pointer := _POINTER.fullmatch(rest)):
            data.pointers[len(data.contents)] = pointer[1].strip('"'), int(pointer[2] or 0)
            return bytes(8)
        data.unresolved |= None in parsed
        numbers = [number or 0 for number in parsed]
        if name in _WIDTHS:
            return b"".join(_little_endian(number, _WIDTHS[name]) for number in numbers)
        if name == ".fill":
            count, width, value = numbers[:3] + [0, 1, 0][len(numbers) :]
        else:
            count, width, value = numbers[0], 1, (numbers[1:] or [0])[0]
        if (
            not 0 <= width <= 8
            or not 0 <= count * max(width, 1) <= MAX_DATA_BYTES - self.data_bytes
        ):
            raise InputError(f"{name} has a bad size (data is limited to {MAX_DATA_BYTES} bytes)")
        return _little_endian(value, width) * count


def _shorten_branches(instructions: list[Instruction]) -> None:
    """LLVM reaches a far label by adding to the program counter. That becomes a plain branch."""
    for position, jump in enumerate(instructions):
        if jump.opcode != "s_setpc_b64":
            continue
        before = instructions[max(position - 4, 0) : position]
        sums = [(each, found) for each in before if (found := _FAR_LABEL.search(each.text))]
        pair = jump.operands[0].value if jump.operands else None
        if len(sums) != 2 or sums[0][1][1] != sums[1][1][1] or not isinstance(pair, Register):
            continue
        for (addition, _), number in zip(sums, (pair.first, pair.first + 1), strict=True):
            # The sum is not needed, but the register is lost all the same.
            lost = parse_instruction(f"s_mov_b32 s{number}, 0", addition.line)
            instructions[position - len(before) + before.index(addition)] = lost
        instructions[position] = parse_instruction(f"s_branch {sums[0][1][1]}", jump.line)


def _without_comment(text: str) -> str:
    if '"' in text or "/" in text or "#" in text:
        return _COMMENT.sub(r"\1", text).strip()
    return text.partition(";")[0].strip()


def _little_endian(value: int, width: int) -> bytes:
    return (value % (1 << 8 * width)).to_bytes(width, "little")


def _unescape(string: str) -> bytes:
    def character(escape: re.Match[bytes]) -> bytes:
        if escape[1][0] in b"01234567":
            return bytes([int(escape[1], 8) & 0xFF])
        return _ESCAPES.get(escape[1], escape[1])

    return _ESCAPE.sub(character, string[1:-1].encode(errors="replace"))
