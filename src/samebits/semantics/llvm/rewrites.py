"""What `contract`, `arcp`, `afn`, `reassoc` and `llvm.fmuladd` let an implementation compute.

Each use of a product chooses for itself whether to fuse it, as the LangRef allows.
"""

from collections.abc import Sequence

from samebits.semantics.llvm.library import STEPS
from samebits.semantics.llvm.table import Operand, Product, Rewrites, Site
from samebits.terms import Term, fp

_APPROXIMABLE = {"fdiv", "frem", "llvm.sqrt", "llvm.sincos", *(f"llvm.{name}" for name in STEPS)}


def alternatives(site: Site, operands: Sequence[Operand], values: Sequence[Term]) -> list[Term]:
    """The other results that the site may have. `values` are the operands as it reads them."""
    if site.rewrites is Rewrites.NONE:
        return []
    if site.name == "fdiv" and "arcp" in site.flags:
        reciprocal = fp.div(site.format, fp.const(site.format, 1), values[1], nans=site.nans)
        return [fp.mul(site.format, values[0], reciprocal, nans=site.nans)]
    addends = _addends(site, operands, values) if "contract" in site.flags else []
    return [
        fp.fma(site.format, *addend.product, other.bits, nans=site.nans)
        for addend, other in zip(addends, reversed(addends), strict=True)
        if addend.product
    ]


def product_of(site: Site, operands: Sequence[Operand], values: Sequence[Term]) -> Product | None:
    """The site's result as a product that may be fused, also under what changes it exactly."""
    inner = operands[0].product
    if site.name == "fneg":
        return _negated(site, operands[0]).product
    if site.name == "fpext" and inner and (wide := site.result.format):
        return Product(*(fp.convert(site.format, wide, x, nans=site.nans) for x in inner))
    if site.name == "fmul" and "contract" in site.flags:
        scaled = _times_unit(site, _as_read(operands, values))
        return scaled.product if scaled else Product(*values)
    addends = _addends(site, operands, values)
    for addend, other in zip(addends, reversed(addends), strict=True):
        if other.bits.value == site.format.sign_mask:
            return addend.product
        if other.bits is addend.bits and "contract" in site.flags:
            return Product(addend.bits, fp.const(site.format, 2))
    return None


def _as_read(operands: Sequence[Operand], values: Sequence[Term]) -> list[Operand]:
    return [each._replace(bits=value) for each, value in zip(operands, values, strict=True)]


def _addends(site: Site, operands: Sequence[Operand], values: Sequence[Term]) -> list[Operand]:
    """The two things that the site adds, if it is a sum."""
    read = _as_read(operands, values)
    if site.name in ("fadd", "fsub"):
        return [read[0], read[1] if site.name == "fadd" else _negated(site, read[1])]
    scaled = _times_unit(site, read[:2]) if site.name == "llvm.fma" else None
    return [scaled, read[2]] if scaled else []


def _times_unit(site: Site, factors: Sequence[Operand]) -> Operand | None:
    """The product of two factors, if one of them is 1 or -1."""
    for factor, unit in zip(factors, reversed(factors), strict=True):
        if _is_unit(site, unit):
            return factor if unit.bits.value == site.format.one else _negated(site, factor)
    return None


def _is_unit(site: Site, operand: Operand) -> bool:
    return operand.bits.value in (site.format.one, site.format.one | site.format.sign_mask)


def _negated(site: Site, operand: Operand) -> Operand:
    product = operand.product
    product = product and Product(fp.neg(site.format, product.left), product.right)
    return Operand(fp.neg(site.format, operand.bits), product=product)


def is_unbounded(site: Site, operands: Sequence[Operand]) -> bool:
    """Whether the site may be rewritten in ways that no list of alternatives covers."""
    origins = [operand.origin for operand in operands if operand.origin]

    def follows(flag: str, *names: str) -> bool:
        shared = (origin for origin in origins if flag in origin.flags)
        return flag in site.flags and any(not names or origin.name in names for origin in shared)

    return (
        site.name == "llvm.powi"
        or ("afn" in site.flags and site.name in _APPROXIMABLE)
        or ("arcp" in site.flags and site.name == "fdiv")
        or follows("reassoc")
        or follows("arcp", "fdiv")
        or (
            site.name == "fdiv" and _is_unit(site, operands[0]) and follows("contract", "llvm.sqrt")
        )
        # clang marks every cast `contract`. A pair may go only if the narrowing cannot overflow.
        or (site.name == "fpext" and "ninf" in site.flags and follows("contract", "fptrunc"))
        # (x + 1) * y as fma(x, y, y), which LLVM does only where there are no infinities.
        or (site.name == "fmul" and follows("contract", "fadd", "fsub") and follows("ninf"))
    )
