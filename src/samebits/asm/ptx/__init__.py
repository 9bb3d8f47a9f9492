"""PTX text to syntax trees. Nothing here knows what an instruction does."""

from samebits.asm.ptx.parser import parse_module, parse_statements

__all__ = ["parse_module", "parse_statements"]
