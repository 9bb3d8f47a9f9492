"""Which `.target` has which instruction, by the manual's "Target ISA Notes"."""

import re
from functools import cache

from samebits.asm.ptx.syntax import Instruction, Module
from samebits.errors import InputError
from samebits.lift.ptx.decode import form_of
from samebits.targets import TARGETS, PtxVersion, Target

# Every meaning is that of sm_50 and later; older processors differ only in what they lack.
_OLDEST = 50
_MEMORY = r"(ld|st|atom|red)\b.*\."
_ATOMIC = r"(atom|red)\b.*\."
# For the instructions without a form: the first processor, and the mnemonics that need it.
_SINCE = {
    "100a": r"redux.*\.f32",
    "100": r"(ld|st)\b.*\.(v8\.\w32|v4\.\w64|L2::evict_\w+)",
    "90a": r"setmaxnreg",
    "90": rf"elect|griddepcontrol|{_ATOMIC}(bf16(x2)?|v[248]|b128)|.*[.:]cluster",
    "80": rf"redux|cp\.async|createpolicy|applypriority|{_MEMORY}L2::(cache_hint|256B)",
    "75": rf"{_MEMORY}L2::(64|128)B",
    "70": (
        rf"match|nanosleep|fence|{_ATOMIC}[fb]16"
        rf"|{_MEMORY}(relaxed|acquire|release|acq_rel|mmio|b128|L1::\w+)"
    ),
    "60": rf"{_ATOMIC}(f64|f16x2|cta|gpu|sys)",
}
_NEEDS = re.compile("|".join(rf"(?P<sm_{since}>{names})\b" for since, names in _SINCE.items()))
# The forms that came after their first processor's own PTX version.
_VERSIONS = {
    (8, 2): r"lop3\.(and|or)",
    (8, 1): r"cvt\..*satfinite\.(b?f16|tf32)",
    (8, 0): r"(add|min|max)\.(relu\.s32|.*[su]16x2)",
    (7, 6): r"szext|bmsk",
    (7, 2): r".*xorsign",
    (7, 1): r"cvt\..*f32\.bf16",
    (7, 0): r"tanh|ex2.*f16",
    (6, 5): r"abs.*f16|cvt\.pack|set\..*\.[su]\d+\.f16",
}
_UNSYNCHRONISED = re.compile(r"(shfl|vote)(?!.*\.sync)")


def capability(processor: str) -> int:
    return int(processor.removeprefix("sm_").rstrip("af"))


def has(processor: str, since: str) -> bool:
    """`since` is such as "80", or "100a" for what only a target with a suffix has."""
    is_suffixed = processor.endswith(("a", "f"))
    return max(capability(processor), _OLDEST) >= capability(since) and (
        is_suffixed or since.isdigit()
    )


def check_instruction(instruction: Instruction, module: Module) -> None:
    mnemonic = instruction.mnemonic
    if form := form_of(instruction):
        since = form.since
        version = _first_version(form.mnemonic, len(form.operands), module.target)
        if version > module.version and has(module.target, since):
            raise InputError(f"`{mnemonic}` needs `.version {PtxVersion(*version)}` or later")
    else:
        found = _NEEDS.match(mnemonic)
        since = str(found.lastgroup).removeprefix("sm_") if found else str(_OLDEST)
        if (
            _UNSYNCHRONISED.match(mnemonic)
            and has(module.target, "70")
            and module.version >= (6, 4)
        ):
            raise InputError(f"`{mnemonic}` needs `.sync` on {module.target}")
    if not has(module.target, since):
        raise InputError(f"`{mnemonic}` needs sm_{since} or later")


@cache
def _first_version(mnemonic: str, operands: int, processor: str) -> tuple[int, int]:
    if mnemonic.startswith(("min", "max")) and operands == 3:
        return 8, 8
    if processor == "sm_89" and re.search("e4m3|e5m2", mnemonic):
        return 8, 1
    return next((at for at, forms in _VERSIONS.items() if re.match(forms, mnemonic)), (0, 0))


def check_header(module: Module, target: Target | None) -> None:
    """`target` is the processor that is to run the module."""
    stated = TARGETS.get(module.target)
    # NVIDIA's own tools take sm_88 from an earlier version than LLVM does.
    if (
        stated
        and stated.min_ptx
        and PtxVersion(*module.version) < stated.min_ptx
        and stated.generation != 88
    ):
        raise InputError(f"`.target {stated}` needs `.version {stated.min_ptx}` or later")
    if target is not None:
        first, own = capability(module.target), target.generation
        is_elsewhere = {"a": first != own, "f": first // 10 != own // 10}.get(
            module.target[-1], False
        )
        if first > own or is_elsewhere:
            raise InputError(f"the assembly is for {module.target}, and does not run on {target}")
