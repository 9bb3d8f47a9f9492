"""The instructions that an ordering takes on each vendor.

Sources: the PTX ISA's "Memory Consistency Model", and the code sequences in the "Memory Model" of
LLVM's AMDGPUUsage. A recipe holds only what every form of that sequence has.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from samebits.asm.amdgcn.processor import Processor
from samebits.lift.program import Atomic, Fence, Load, Ordering, Reach, Store
from samebits.verify.ordering.events import Event

Test = Callable[[Event], bool]


class Need(NamedTuple):
    spelling: str
    is_met_by: Test


class Chain(NamedTuple):
    """Instructions in this order. Before a signal, they follow the last access they cover."""

    needs: tuple[Need, ...]
    covers: Test = lambda event: event.is_a(Store, Atomic)
    is_always_needed: bool = True  # Otherwise only if there is such an access.


class Recipes(Protocol):
    """`signal` is the IR's access or barrier; None stands for the function's start or end."""

    def marks(self, signal: Event, reach: Reach) -> Iterator[Need]:
        """What the atomic access itself must have."""

    def before(self, signal: Event | None, ordering: Ordering) -> Iterator[Chain]: ...

    def after(self, signal: Event | None, ordering: Ordering) -> Iterator[Chain]: ...


_PTX_SCOPES = {
    Reach.BLOCK: "cta",
    Reach.CLUSTER: "cluster",
    Reach.DEVICE: "gpu",
    Reach.SYSTEM: "sys",
}


class PtxRecipes:
    def marks(self, signal: Event, reach: Reach) -> Iterator[Need]:
        yield self._need(".relaxed", reach, lambda _: True)

    def before(self, signal: Event | None, ordering: Ordering) -> Iterator[Chain]:
        if ordering.is_sequential:
            yield Chain((self._need("fence.sc", ordering.reach, lambda o: o.is_sequential),))
        else:
            yield Chain((self._need(".release", ordering.reach, lambda o: o.releases),))

    def after(self, signal: Event | None, ordering: Ordering) -> Iterator[Chain]:
        yield Chain((self._need(".acquire", ordering.reach, lambda o: o.acquires),))

    @staticmethod
    def _need(word: str, reach: Reach, suits: Callable[[Ordering], bool]) -> Need:
        def is_met_by(event: Event) -> bool:
            given = event.ordering
            return given is not None and given.reach >= reach and suits(given)

        return Need(f"{word}.{_PTX_SCOPES[reach]}", is_met_by)


def _text(spelling: str, pattern: str = "", kinds: tuple[type, ...] = (Fence,)) -> Need:
    """Without a pattern, an instruction that has all the words of the spelling, in any order."""
    pattern = pattern or "".join(rf"(?=.*\b{word})" for word in spelling.split())
    return Need(spelling, lambda e: e.is_a(*kinds) and bool(re.search(pattern, e.step.text)))


def _wait(spelling: str, counters: str) -> Need:
    """A wait for all of a queue. One that is only a number is taken to be that."""
    zero = r"(?:0x)?0+\b"
    named = rf"(?:{counters})cnt(?:_sat)?\({zero}|_(?:{counters})cnt(?:_dscnt)? +(?:null, *)?{zero}"
    return _text(spelling, rf"{named}|^s_waitcnt +\d|^s_wait_idle")


_GFX12_SCOPES = {Reach.BLOCK: "SE|DEV|SYS", Reach.DEVICE: "DEV|SYS", Reach.SYSTEM: "SYS"}
_ANY_VECTOR_WAIT = _wait("a wait for it", "vm|vs|load|store")


@dataclass(frozen=True)
class AmdRecipes:
    processor: Processor
    is_in_one_unit: bool  # A block's waves share their first cache, as they do before gfx10.
    is_kernel: bool  # Otherwise a caller's stores may be under way.

    def marks(self, signal: Event, reach: Reach) -> Iterator[Need]:
        major, level = self.processor.major, self._level(reach)
        if level is None or signal.is_shared:
            return
        if major >= 12:
            yield self._scoped("", level, (Load, Store, Atomic))
        elif self.processor.cdna >= 3 and not signal.is_a(Atomic):
            yield _text(self._coherence(level), kinds=(Load, Store))
        elif self.processor.cdna >= 3 and level is Reach.SYSTEM:
            yield _text("sc1", kinds=(Atomic,))
        elif signal.is_a(Load):
            yield _text("glc dlc" if major == 10 and level > Reach.BLOCK else "glc", kinds=(Load,))

    def before(self, signal: Event | None, ordering: Ordering) -> Iterator[Chain]:
        major, level = self.processor.major, self._level(ordering.reach)
        if not ordering.spans_spaces and not (signal and signal.is_global):
            return
        if ordering.spans_spaces and not (signal and signal.is_shared):
            wait = _wait("s_wait_dscnt 0" if major >= 12 else "s_waitcnt lgkmcnt(0)", "lgkm|ds")
            yield Chain((wait,), lambda e: e.is_shared and e.is_a(Store), is_always_needed=False)
        if level is None:
            return
        if major >= 10:
            wait = _wait("s_wait_storecnt 0" if major >= 12 else "s_waitcnt_vscnt 0", "vs|store")
        else:
            wait = _wait("s_waitcnt vmcnt(0)", "vm")
        yield Chain((wait,), lambda e: e.is_global and e.is_a(Store), not self.is_kernel)
        for write_back in self._write_backs(level) if ordering.releases else ():
            yield Chain((write_back, wait))

    def after(self, signal: Event | None, ordering: Ordering) -> Iterator[Chain]:
        is_global, level = bool(signal and signal.is_global), self._level(ordering.reach)
        if level is not None and (ordering.spans_spaces or is_global):
            for invalidation in self._invalidations(level):
                yield Chain((*[_ANY_VECTOR_WAIT] * is_global, invalidation))

    def _level(self, reach: Reach) -> Reach | None:
        """None if the threads see global memory through the same caches."""
        if reach >= Reach.DEVICE:
            return reach
        return None if self.is_in_one_unit else Reach.BLOCK

    def _write_backs(self, level: Reach) -> Iterator[Need]:
        if self.processor.cdna >= 3:
            yield _text(f"buffer_wbl2 {self._coherence(level)}")
        elif level is Reach.SYSTEM and self.processor.cdna == 2:
            yield _text("buffer_wbl2")
        elif level is Reach.SYSTEM and self.processor.major >= 12:
            yield self._scoped("global_wb ", level, (Fence,))

    def _invalidations(self, level: Reach) -> Iterator[Need]:
        if self.processor.major >= 12:
            yield self._scoped("global_inv ", level, (Fence,))
        elif self.processor.major >= 10:
            yield _text("buffer_gl0_inv")
            yield from [_text("buffer_gl1_inv")] * (level > Reach.BLOCK)
        elif self.processor.cdna >= 3:
            yield _text(f"buffer_inv {self._coherence(level)}")
        else:
            yield _text("buffer_wbinvl1")
            yield from [_text("buffer_invl2")] * (
                level is Reach.SYSTEM and self.processor.cdna == 2
            )

    @staticmethod
    def _coherence(level: Reach) -> str:
        return "sc0 sc1" if level is Reach.SYSTEM else "sc1"

    @staticmethod
    def _scoped(opcode: str, level: Reach, kinds: tuple[type, ...]) -> Need:
        enough = _GFX12_SCOPES[level]
        spelling = f"{opcode}scope:SCOPE_{enough.partition('|')[0]}"
        return _text(spelling, rf"^{opcode}.*scope:SCOPE_(?:{enough})", kinds)
