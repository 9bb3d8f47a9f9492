"""What a compilation is asked to do. Values that name nothing are refused here."""

import os
from collections.abc import Sequence
from typing import Literal, get_args

from samebits.errors import InputError
from samebits.records import Record

Emit = Literal["asm", "llvm", "binary"]
Contraction = Literal["off", "on", "fast"]


class LlvmSettings(Record):
    """Settings of LLVM's code generator, under llc's names."""

    triple: str = ""
    features: str = ""
    level: int = 3
    flags: tuple[str, ...] = ()
    attributes: tuple[tuple[str, str], ...] = ()  # for each function that does not set its own


class CompileOptions(Record):
    target: str | None = None
    emit: Emit = "asm"
    ptx: str | None = None
    fp_contract: Contraction = "on"
    aggressive_fma: bool = False
    reproducible: bool = False
    optimize: bool = False
    link: Sequence[str | os.PathLike[str]] = ()
    remarks: bool = False
    llvm: LlvmSettings = LlvmSettings()

    def __post_init__(self) -> None:
        for name, kind in (("emit", Emit), ("fp_contract", Contraction)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"{name} is one of {', '.join(get_args(kind))}, not {value!r}")
        for name, example in (("target", "sm_90"), ("ptx", "8.6")):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{name} is a str such as {example!r}, not {value!r}")
        if isinstance(self.link, str | os.PathLike):
            raise InputError("link takes a list of paths")
