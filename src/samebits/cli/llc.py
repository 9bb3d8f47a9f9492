"""`samebits-llc`: llc's command line over our compiler. A flag that is not honoured is refused."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

from samebits import __version__
from samebits.cli.compile import deliver, source_named, start_llvm
from samebits.cli.main import command_words, exit_status_of
from samebits.cli.output import identities
from samebits.errors import InputError

if TYPE_CHECKING:
    from samebits.codegen.options import CompileOptions
    from samebits.codegen.source import Source

_DENORMAL_MODES = ("ieee", "preserve-sign", "positive-zero", "dynamic")
# Each flag with its values, or with a word for them where they are free, and its help.
FLAGS: dict[str, tuple[tuple[str, ...] | str, str]] = {
    "o": ("FILE", "default: NAME.s or NAME.o beside NAME.ll; - is standard output"),
    "mtriple": ("TRIPLE", "such as nvptx64-nvidia-cuda or amdgcn-amd-amdhsa"),
    "march": (("nvptx64", "amdgcn"), "the vendor, where no triple or processor says it"),
    "mcpu": ("PROCESSOR", "such as sm_90 or gfx942 (default: the file's); help lists them"),
    "mattr": ("+A,-B", "ptxNN, sm_NN, xnack, sramecc, cumode, tgsplit, wavefrontsize32 or 64"),
    "O": (("0", "1", "2", "3"), "the level of LLVM's code generator (default: 2)"),
    "fp-contract": (("off", "on", "fast"), "fuse nothing, what the IR allows (default), or all"),
    "filetype": (("asm", "obj", "null"), "assembly (default), an object or a cubin, or nothing"),
    "relocation-model": (("pic",), "the only model that either vendor has"),
    "denormal-fp-math": (_DENORMAL_MODES, "for each function that does not set its own"),
    "denormal-fp-math-f32": (_DENORMAL_MODES, "the same, for f32 alone"),
    "nvptx-prec-divf32": (("0", "1", "2", "3"), "0 and 1 give up the IR's bits for speed"),
    "nvptx-prec-sqrtf32": (("0", "1", "false", "true"), "0 gives up the IR's bits for speed"),
}
_DEFAULT_PROCESSORS = {"nvptx64": "sm_30", "amdgcn": "generic-hsa"}


def main(argv: Sequence[str] | None = None) -> int:
    words = command_words(argv)
    if {"-h", "-help", "--help"}.intersection(words):
        print(_usage())
        return 0
    if {"-mcpu=help", "--mcpu=help"}.intersection(words):
        from samebits.targets import TARGETS

        print(*TARGETS, sep="\n")
        return 0
    if {"-version", "--version"}.intersection(words):
        print(f"samebits-llc {__version__} (LLVM version 22)")
        return 0
    return exit_status_of(lambda: _execute(*_parse(_with_response_files(words))))


def _usage() -> str:
    lines = [
        "usage: samebits-llc [FLAG...] [FILE]",
        "",
        "Compile LLVM IR, from standard input without FILE. These flags of llc are honoured:",
    ]
    for name, (values, purpose) in FLAGS.items():
        lines.append(f"  -{name}={values if isinstance(values, str) else '|'.join(values)}")
        lines.append(f"      {purpose}")
    return "\n".join(lines)


def _with_response_files(words: list[str]) -> list[str]:
    """`@FILE` stands for the words in that file."""
    expanded = []
    for word in words:
        if not word.startswith("@"):
            expanded.append(word)
            continue
        with open(word[1:], encoding="utf-8-sig", errors="surrogateescape") as stream:
            try:
                expanded += shlex.split(stream.read())
            except ValueError as error:
                raise InputError(str(error).lower(), file=word[1:]) from None
    return expanded


def _parse(words: list[str]) -> tuple[str, dict[str, str]]:
    """By hand, because argparse would read `-optimize-regalloc` as `-o ptimize-regalloc`."""
    files: list[str] = []
    flags: dict[str, str] = {}
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            files += remaining
            break
        if word == "-" or not word.startswith("-"):
            files.append(word)
            continue
        name, equals, value = word.lstrip("-").partition("=")
        if re.fullmatch(r"O\d", name):
            name, value = "O", name[1]
        elif name not in FLAGS:
            raise InputError(f"-{name} is not supported; see samebits-llc --help")
        elif name == "nvptx-prec-sqrtf32":
            value = value.lower() or "1"
        elif not equals:
            value = _value_of(name, remaining)
        values, _ = FLAGS[name]
        if isinstance(values, tuple) and value not in values:
            raise InputError(f"-{name} is one of {', '.join(values)}, not {value!r}")
        flags[name] = f"{flags[name]},{value}" if name == "mattr" and name in flags else value
    if len(files) > 1:
        raise InputError(f"one input is expected, not {len(files)}")
    return files[0] if files else "-", flags


def _value_of(flag: str, following: Iterator[str]) -> str:
    if (value := next(following, None)) is None:
        raise InputError(f"-{flag} needs a value")
    return value


def _features(flags: dict[str, str]) -> dict[str, bool]:
    """Whether each is on. One without a sign is, and the last mention counts."""
    mentions = filter(None, flags.get("mattr", "").lower().split(","))
    return {mention.lstrip("+-"): mention[0] != "-" for mention in mentions}


def _execute(file: str, flags: dict[str, str]) -> int:
    start_llvm()
    from samebits.codegen.binary import assemble_object
    from samebits.codegen.driver import compile_source
    from samebits.codegen.machine import WAVE64
    from samebits.codegen.source import read_source

    source = read_source(source_named(file))
    options = _options(flags, source)
    compiled = compile_source(source, options)
    filetype = flags.get("filetype", "asm")
    if filetype == "obj":
        wave64 = WAVE64 in options.llvm.features or WAVE64 in compiled.ir
        compiled = compiled.replace(binary=assemble_object(compiled.text, wave64=wave64))
    if filetype != "null":
        beside = re.sub(r"\.(ll|bc)$", "", file) + (".o" if filetype == "obj" else ".s")
        deliver(
            compiled, file, flags.get("o") or ("-" if file == "-" else beside), identities([file])
        )
    return 0


def _options(flags: dict[str, str], source: Source) -> CompileOptions:
    from samebits.codegen.options import CompileOptions, Contraction, LlvmSettings

    processor, versions, features = flags.get("mcpu"), [], []
    for name, is_on in _features(flags).items():
        feature = "-+"[is_on] + name
        if version := re.fullmatch(r"ptx(\d+)(\d)", name):
            versions += [f"{version[1]}.{version[2]}"] * is_on
        elif feature.startswith("+sm_") and (processor or name) == name:
            processor = name
        elif re.fullmatch(r"xnack|sramecc|cumode|tgsplit|wavefrontsize(32|64)", name):
            features.append(feature)
        else:  # it might take away an instruction that our rules select
            raise InputError(f"-mattr={feature} is not supported")
    settings = LlvmSettings(
        triple=flags.get("mtriple", ""),
        features=",".join(features),
        level=int(flags.get("O", "2")),
        flags=tuple(f"--{name}={flags[name]}" for name in flags if name.startswith("nvptx-")),
        attributes=tuple((name, flags[name]) for name in flags if name.startswith("denormal-")),
    )
    fp_contract = cast(Contraction, flags.get("fp-contract", "on"))
    target = _processor(processor, flags, source)
    ptx = max(versions, key=float, default=None)
    return CompileOptions(target, ptx=ptx, fp_contract=fp_contract, llvm=settings)


def _processor(named: str | None, flags: dict[str, str], source: Source) -> str:
    from samebits.codegen.load import read_text
    from samebits.codegen.retarget import Declared
    from samebits.targets import find_target

    asked = flags.get("march") or flags.get("mtriple", "").partition("-")[0]
    if asked and asked not in _DEFAULT_PROCESSORS:
        raise InputError(f"-mtriple must begin with nvptx64 or amdgcn, not {asked!r}")
    if not named:
        declared = Declared.by(read_text(source).original)
        default = _DEFAULT_PROCESSORS.get(asked or declared.triple.partition("-")[0])
        if not (declared.processors or default):
            raise InputError("the file names no GPU: give -mcpu", file=source.name)
        named = default if default and not declared.processors else declared.processor()
    if not find_target(named).triple.startswith(asked):
        raise InputError(f"{named} is not a processor of {asked}")
    return named
