"""The passes over a function's graph, and the order in which they run."""

from samebits.passes.options import Options
from samebits.passes.phases import Transformed, transform
from samebits.rewrite.remarks import Remark

__all__ = ["Options", "Remark", "Transformed", "transform"]
