"""The Triton plug-in: our passes between Triton's `llir` stage and its code generator.

    import samebits.triton
    samebits.triton.enable()

We decide every fusion, so Triton's own is switched off once our passes have run.
"""

import hashlib
import os
import re
import sys
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

from samebits import __version__, passes
from samebits.codegen.driver import Remark
from samebits.codegen.emit import PTX_VERSIONS, with_wait_states
from samebits.errors import MissingTool, SamebitsError
from samebits.ir.module import Module
from samebits.records import Struct, cached_property
from samebits.targets import TARGETS, Feature, Isa, PtxVersion, Target

__all__ = ["disable", "enable"]

_Stage = Callable[[Any, dict[str, Any]], Any]
_LOCATION = re.compile(r"!dbg (!\d+)")


def enable(
    *,
    aggressive_fma: bool = False,
    reproducible: bool = False,
    remarks: bool | Callable[[Remark], None] = False,
) -> None:
    """Compile Triton kernels through samebits from now on. Calling it again changes the options.

    `remarks=True` prints to standard error which rules fired, at their Python lines; a function
    receives each remark instead. A kernel that comes from Triton's cache makes no remarks.
    """
    disable()
    runtime = _runtime_knobs()
    options = passes.Options(
        aggressive_fma=aggressive_fma, reproducible=reproducible, remarks=bool(remarks)
    )
    receiver = remarks if callable(remarks) else _print_remark
    runtime.add_stages_inspection_hook = _Hook(
        options, receiver, runtime.add_stages_inspection_hook
    )


def disable() -> None:
    """Go back to Triton's own pipeline, and to the hook that was installed before ours."""
    global _generation
    _generation += 1
    runtime = _runtime_knobs()
    if isinstance(runtime.add_stages_inspection_hook, _Hook):
        runtime.add_stages_inspection_hook = runtime.add_stages_inspection_hook.previous


# A later hook may hold on to ours and call it, so a disabled one must know to do nothing.
_generation = 0


class _Hook(Struct):
    """Triton calls it with the stages to change, and without for its part of the cache key."""

    options: passes.Options
    on_remark: Callable[[Remark], None]
    previous: Callable[..., Any] | None

    def __post_init__(self) -> None:
        self._generation = _generation

    def __call__(
        self,
        backend: Any = None,
        stages: dict[str, _Stage] | None = None,
        options: Any = None,
        language: Any = None,
        capability: int | None = None,
    ) -> tuple[str, str] | None:
        is_enabled = self._generation == _generation
        if stages is None:
            theirs = self.previous() if self.previous else ("", "")
            ours = self._key if is_enabled else ("", "")
            return f"{theirs[0]}{ours[0]}", f"{theirs[1]}{ours[1]}"
        if self.previous:
            self.previous(backend, stages, options, language, capability)
        if is_enabled:
            self._change(stages, options, capability)
        return None

    @cached_property
    def _key(self) -> tuple[str, str]:
        key = f"samebits {__version__} {self.options}"
        return key, hashlib.sha256(key.encode()).hexdigest()

    def _change(self, stages: dict[str, _Stage], options: Any, capability: int | None) -> None:
        name = options.arch if capability is None else f"sm_{capability}"
        if name not in TARGETS:
            warnings.warn(f"samebits does not know {name}, and leaves it to Triton", stacklevel=2)
            return
        lower, generate = stages["llir"], stages.get("amdgcn")
        may_fuse = options.enable_fp_fusion

        def lower_and_transform(module: Any, metadata: dict[str, Any]) -> str:
            ours = self.options.replace(
                fp_contract="fast" if may_fuse else "off",
                ptx=_ptx_version(options, capability),
                is_optimised=not os.environ.get("DISABLE_LLVM_OPT"),
            )
            text = self._transform(lower(module, metadata), _target(name), ours)
            # The later stages, and any hook's wrappers of them, hold this very object.
            object.__setattr__(options, "enable_fp_fusion", False)
            return text

        def emit_ptx(ir: str, metadata: dict[str, Any]) -> Any:
            # Every sum and product now names its rounding. `--fmad=false` would only keep ptxas
            # from seeing the range of a divisor.
            ptx = emit(ir, metadata)
            object.__setattr__(options, "enable_fp_fusion", may_fuse)
            return ptx

        stages["llir"] = lower_and_transform
        if capability is not None:
            emit, stages["ptx"] = stages["ptx"], emit_ptx
        if generate:
            stages["amdgcn"] = lambda ir, metadata: with_wait_states(generate(ir, metadata), name)

    def _transform(self, llir: str, target: Target, options: passes.Options) -> str:
        places = _Places(llir)
        try:
            transformed = passes.transform(llir, target, options)
        except SamebitsError as error:
            error.file, error.line = places.of(error.line, "the kernel's llir")
            raise
        for found in transformed.remarks:
            self.on_remark(Remark.of(found, *places.of(found.line, f"{found.function}.llir")))
        return transformed.text


class _Places(Struct):
    """From the lines of Triton's IR, which its user never sees, to those of the Python source."""

    llir: str

    def of(self, line: int | None, name: str) -> tuple[str, int | None]:
        """A kernel that was compiled without line information keeps `name` and `line`."""
        return (line and self._sources[line]) or (name, line)

    @cached_property
    def _sources(self) -> list[tuple[str, int] | None]:
        """What LLVM's optimiser made, and left without a place, takes that of the line before."""
        module = Module(self.llir)
        sources: list[tuple[str, int] | None] = [None]
        for text in self.llir.split("\n"):
            location = _LOCATION.search(text)
            sources.append((location and module.source_position(location[1])) or sources[-1])
        return sources


@cache
def _target(name: str) -> Target:
    """Triton's LLVM addresses registers by halves on gfx12 too, which shows in inline assembly."""
    target = TARGETS[name]
    if target.isa is Isa.AMDGCN and target.generation >= 12:
        return target.replace(features=target.features | {Feature.TRUE16})
    return target


def _ptx_version(options: Any, capability: int | None) -> PtxVersion | None:
    if capability is None:
        return None
    from triton.backends.nvidia.compiler import get_ptx_version_from_options

    version = PtxVersion(*divmod(get_ptx_version_from_options(options, capability), 10))
    return min(version, PTX_VERSIONS[-1])


def _runtime_knobs() -> Any:
    try:
        from triton import knobs
    except ImportError:
        raise MissingTool("Triton was not found: run `pip install 'triton>=3.9,<3.10'`") from None
    return knobs.runtime


def _print_remark(remark: Remark) -> None:
    print(remark, file=sys.stderr)
