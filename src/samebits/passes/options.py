"""What a user may ask of the rewriter."""

from samebits.errors import InputError
from samebits.records import Record
from samebits.targets import PtxVersion

CONTRACT_MODES = ("off", "on", "fast")


class Options(Record):
    fp_contract: str = "on"
    aggressive_fma: bool = False
    reproducible: bool = False
    ptx: PtxVersion | None = None
    """The newest PTX that the output may need; None for any."""
    remarks: bool = False
    is_optimised: bool = False
    """The text comes straight from LLVM's optimiser."""
    only_fusion: bool = False
    """Decide the fusions and stop, for a module that LLVM's optimiser has yet to see."""

    def __post_init__(self) -> None:
        if self.fp_contract not in CONTRACT_MODES:
            raise InputError(f"fp_contract is off, on or fast, not {self.fp_contract!r}")
