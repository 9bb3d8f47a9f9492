"""What an AMD processor's name says about its instruction set.

The name is the ISA version itself: gfx942 is major 9, minor 4, stepping 2.
"""

from typing import NamedTuple

from samebits.errors import InputError
from samebits.patterns import regex

_NAME = regex(r"gfx(\d{1,2})([0-9a-f])([0-9a-f])|gfx(\d{1,2})(?:-(\d))?-generic")


class Processor(NamedTuple):
    name: str
    major: int
    minor: int
    stepping: int

    @classmethod
    def named(cls, name: str) -> "Processor":
        """Read `gfx90a`, `gfx90a:xnack-` or `gfx10-3-generic`."""
        name = name.partition(":")[0]
        found = _NAME.fullmatch(name)
        if not found:
            raise InputError(f"'{name}' is not an AMDGCN processor")
        if found[1]:
            return cls(name, int(found[1]), int(found[2], 16), int(found[3], 16))
        return cls(name, int(found[4]), int(found[5] or 0), 0)

    @property
    def cdna(self) -> int:
        """The CDNA generation; 0 for a graphics processor."""
        if self.major != 9:
            return 0
        if self.minor >= 4:
            return self.minor - 1
        return {8: 1, 10: 2}.get(self.stepping, 0)

    @property
    def kin(self) -> str:
        """One processor of those that have the same instructions."""
        if self.major == 9 and self.minor:
            return "gfx950" if self.minor >= 5 else "gfx942"
        if self.major == 9:
            return f"gfx90{self.stepping:x}" if self.stepping in (4, 6, 8, 10) else "gfx900"
        if (self.major, self.minor) == (10, 1):
            return "gfx1011" if self.stepping in (1, 2) else "gfx1010"
        return "gfx803" if self.major == 8 else f"gfx{self.major}{self.minor}0"

    @property
    def packs_thread_ids(self) -> bool:
        """A kernel gets all three thread indices in v0, ten bits each."""
        return self.cdna >= 2 or self.major >= 11

    @property
    def has_architected_scratch(self) -> bool:
        """The hardware sets up the scratch base, and no register carries it."""
        return self.cdna >= 3 or self.major >= 11
