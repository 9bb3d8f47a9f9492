"""PTX to the lifted form. An instruction without a meaning here becomes a `NotModelled` step."""

from samebits.lift.ptx.fusion import Fusion, possible_fusions
from samebits.lift.ptx.module import lift, lift_module

__all__ = ["Fusion", "lift", "lift_module", "possible_fusions"]
