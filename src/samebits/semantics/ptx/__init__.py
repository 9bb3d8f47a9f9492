"""The meanings of PTX instructions. Sections are those of the PTX ISA 9.1 manual."""

from importlib import import_module

from samebits.semantics.ptx.forms import Form, Origin, all_forms, find_form
from samebits.semantics.ptx.types import TYPES, Type

for _family in ("floats", "approximate", "convert", "minifloats", "compare", "integers", "bits"):
    import_module(f"{__name__}.{_family}")

__all__ = ["TYPES", "Form", "Origin", "Type", "all_forms", "find_form"]
