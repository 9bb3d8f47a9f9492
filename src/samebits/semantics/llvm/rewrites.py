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
    if site.name not in ("fadd", "fsub") or "contract" not in site.flags:
        return []
    format, products, addends = site.format, [operand.product for operand in operands], list(values)
    if site.name == "fsub":
        products[1], addends[1] = _negated(site, products[1]), fp.neg(format, addends[1])
    return [
        fp.fma(format, product.left, product.right, addend, nans=site.nans)
        for product, addend in zip(products, reversed(addends), strict=True)
        if product
    ]


def product_of(site: Site, operands: Sequence[Operand], values: Sequence[Term]) -> Product | None:
    """The site's result as a product that may be fused, also under a negation or a widening."""
    if site.name == "fmul" and "contract" in site.flags:
        return Product(*values)
    inner = operands[0].product
    if site.name == "fneg":
        return _negated(site, inner)
    if site.name == "fpext" and inner and (wide := site.result.format):
        return Product(*(fp.convert(site.format, wide, x, nans=site.nans) for x in inner))
    return None


def _negated(site: Site, product: Product | None) -> Product | None:
    return product and Product(fp.neg(site.format, product.left), product.right)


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
        or (site.name == "fdiv" and follows("contract", "llvm.sqrt"))
        or (site.name == "fpext" and follows("contract", "fptrunc"))
        # (x + 1) * y as fma(x, y, y), which LLVM does only where there are no infinities.
        or (site.name == "fmul" and follows("contract", "fadd", "fsub") and follows("ninf"))
    )
