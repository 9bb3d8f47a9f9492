"""Processors and their features, as data."""

from samebits.targets.features import PTX_NEEDED, Feature, Isa, PtxVersion
from samebits.targets.table import TARGETS, Target, find_target

__all__ = ["PTX_NEEDED", "TARGETS", "Feature", "Isa", "PtxVersion", "Target", "find_target"]
