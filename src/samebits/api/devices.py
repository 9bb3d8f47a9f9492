"""The two places where `run` can run code. Both leave the buffers in the `Memory` given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from samebits.api.programs import Language, language_of
from samebits.codegen.driver import compile_source
from samebits.codegen.options import CompileOptions
from samebits.codegen.source import Source
from samebits.errors import InputError
from samebits.lift.program import Function
from samebits.machine import CallResult, Launch, Machine, call, gpu, run_kernel
from samebits.machine.launch import Array
from samebits.machine.memory import Memory
from samebits.machine.scheduler import Watcher
from samebits.targets import Isa, find_target


@dataclass(frozen=True)
class OnCpu:
    machine: Machine
    function: Function
    memory: Memory
    watcher: Watcher

    def launch(self, launch: Launch, lanes: Sequence[int]) -> None:
        run_kernel(self.machine, self.function, launch, lanes, self.memory, self.watcher)

    def call(self, lanes: Sequence[Array]) -> CallResult:
        return call(self.machine, self.function, lanes, memory=self.memory, watcher=self.watcher)


class OnGpu:
    def __init__(
        self,
        source: Source,
        target: str | None,
        function: Function,
        memory: Memory,
        pointers: Mapping[int, int],
    ) -> None:
        """`pointers` gives each pointer lane's place among the buffers of `memory`."""
        language = language_of(source)
        if language is Language.AMDGCN or (target and find_target(target).isa is not Isa.PTX):
            raise InputError("only PTX, or IR for an NVIDIA processor, can run on a GPU")
        card, code = gpu.CudaCard(), source.content
        if language is Language.LLVM:
            code = compile_source(source, CompileOptions(target or f"sm_{card.capability}")).text
        assert isinstance(code, str)
        self._runner = gpu.Runner(card, code, function.name, function.signature)
        self._buffers = {lane: memory.buffers[at].writeable() for lane, at in pointers.items()}

    def launch(self, launch: Launch, lanes: Sequence[int]) -> None:
        self._runner.launch(launch, lanes, self._buffers)

    def call(self, lanes: Sequence[Array]) -> CallResult:
        values = self._runner.call(lanes, self._buffers)
        never = np.zeros(max(map(len, lanes), default=1), bool)
        return CallResult(values, [never] * len(values), never)
