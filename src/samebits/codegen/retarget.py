"""Decide the machine for a module, and make its text agree, each line keeping its number.

LLVM lets a function's `target-cpu` override the machine, and fixes the data layout as it parses.
"""

import re

from samebits.codegen.machine import AMDGCN_LAYOUT, NVPTX_LAYOUT, NVPTX_SHORT_LAYOUT, Machine
from samebits.codegen.options import LlvmSettings
from samebits.errors import InputError
from samebits.ir.dialect import processor_of_triple
from samebits.ir.literals import STRING
from samebits.ir.module import Module
from samebits.patterns import regex
from samebits.records import Record
from samebits.targets import TARGETS, Isa, Target, find_target

_SETTING = regex(
    rf"""(?P<key>target\s+(?:triple|datalayout)|"target-(?:cpu|features)")\s*=\s*"(?P<value>[^"]*)"
    |(?P<convention>(?:ptx|amdgpu)_kernel)(?<![-\w$.%@!]ptx_kernel)(?<![-\w$.%@!]amdgpu_kernel)\s
    |{STRING}|;[^\n]*""",
    re.VERBOSE,
)
_BRACKET = regex(rf"{STRING}|\(|\)(?: (?:local_)?unnamed_addr)?(?: addrspace\(\d+\))?")
_KERNEL_CONVENTION = {Isa.PTX: "ptx_kernel", Isa.AMDGCN: "amdgpu_kernel"}
_OTHER_SYSTEMS = {Isa.PTX: ("nvcl",), Isa.AMDGCN: ("amdpal", "mesa3d")}
_TARGET_ID_SETTING = regex(r"(xnack|sramecc)([-+])")


class Declared(Record):
    """What a module says about its own target."""

    triple: str
    layout: str
    processors: frozenset[str]
    features: frozenset[str]

    @staticmethod
    def by(text: str) -> "Declared":
        values: dict[str, list[str]] = {"triple": [], "datalayout": [], "cpu": [], "features": []}
        for key, value, _ in _SETTING.findall(text):
            if key:
                values[_short_key(key)].append(value)
        triple, layout = (next(iter(values[key]), "") for key in ("triple", "datalayout"))
        processors = frozenset(filter(None, values["cpu"] or [processor_of_triple(triple) or ""]))
        return Declared(
            triple, layout, processors, frozenset(",".join(values["features"]).split(","))
        )

    @property
    def target(self) -> Target | None:
        """Its processor, if it names just one, and that is a GPU that we know."""
        return TARGETS.get(next(iter(self.processors))) if len(self.processors) == 1 else None

    def processor(self) -> str:
        if len(self.processors) != 1:
            named = " and ".join(sorted(self.processors)) or "no processor"
            raise InputError(f"the file names {named}: give --target, such as sm_90 or gfx942")
        return next(iter(self.processors))


def choose_machine(
    declared: Declared, name: str | None, settings: LlvmSettings
) -> tuple[Target, Machine]:
    """`name` is a processor, or an AMD target ID such as `gfx90a:xnack-`; None takes the file's."""
    processor, *suffixes = (name or declared.processor()).split(":")
    target = find_target(processor)
    features = []
    for suffix in suffixes:
        setting = _TARGET_ID_SETTING.fullmatch(suffix)
        if not setting or target.isa is Isa.PTX:
            raise InputError(f"{suffix!r} is not a setting of {processor}")
        features.append(setting[2] + setting[1])
    triple = settings.triple or declared.triple
    if target.isa is Isa.PTX and triple.partition("-")[0] == "nvptx":
        raise InputError("32-bit PTX is not supported: use the triple nvptx64-nvidia-cuda")
    system = next((word for word in _OTHER_SYSTEMS[target.isa] if word in triple), None)
    triple = f"{target.triple.rpartition('-')[0]}-{system}" if system else target.triple
    layout = AMDGCN_LAYOUT
    if target.isa is Isa.PTX:
        # Triton's shared pointers have 32 bits, and its inline PTX and its offsets rely on it.
        short = "p3:32" in declared.layout and "p1:64" not in declared.layout
        layout = NVPTX_SHORT_LAYOUT if short else NVPTX_LAYOUT
    joined = ",".join(filter(None, [*features, settings.features]))
    return target, Machine(triple, layout, processor, joined, settings.level, settings.flags)


def retarget(text: str, declared: Declared, target: Target, machine: Machine) -> str:
    is_own = declared.processors <= {target.name} and (
        not declared.triple or declared.triple[:3] == machine.triple[:3]
    )

    def retargeted(match: re.Match[str]) -> str:
        if match["convention"]:
            return _KERNEL_CONVENTION[target.isa] + match[0][-1]
        if not match["key"]:
            return match[0]
        key, line_ends = _short_key(match["key"]), "\n" * match[0].count("\n")
        if key == "cpu":
            return f'"target-cpu"="{target.name}"{line_ends}'
        if key == "features":
            # A function's features replace the machine's, so they must repeat them.
            extra = machine.features if target.isa is Isa.AMDGCN else ""
            features = ",".join(filter(None, [match["value"] if is_own else "", extra]))
            return f'"target-features"="{features}"{line_ends}'
        return line_ends

    header = f'target datalayout = "{machine.layout}" target triple = "{machine.triple}" '
    return header + _SETTING.sub(retargeted, text)


def with_default_attributes(printed: str, defaults: tuple[tuple[str, str], ...]) -> str:
    """Give each function of LLVM's printed text the attributes that it does not set itself."""
    pieces, done = [], 0
    for function in Module(printed).definitions:
        absent = (item for item in defaults if item[0] not in function.header.attributes)
        place = _attributes_offset(printed, function.start)
        pieces += [printed[done:place], *(f' "{key}"="{value}"' for key, value in absent)]
        done = place
    return "".join([*pieces, printed[done:]])


def _attributes_offset(printed: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(printed, printed.index("@", start)):
        depth += (bracket[0] == "(") - bracket[0].startswith(")")
        if bracket[0].startswith(")") and not depth:
            break
    return bracket.end()


def _short_key(key: str) -> str:
    return str(re.split(r"[-\s]+", key.strip('"'))[-1])
