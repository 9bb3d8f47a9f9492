"""What AMDGCN's arithmetic instructions compute in one lane, as terms.

`MEANINGS` maps a mnemonic to its meaning. Registers, memory and other lanes belong to the lifter.
"""

from samebits.semantics.amdgcn import (  # noqa: F401  (each fills MEANINGS)
    compare,
    convert,
    division,
    floats,
    integers,
    reduction,
    scalar,
)
from samebits.semantics.amdgcn.meaning import MEANINGS, Meaning
from samebits.semantics.amdgcn.mode import Mode

__all__ = ["MEANINGS", "Meaning", "Mode"]
