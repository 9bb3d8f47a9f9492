"""Finds the multiplications and additions that ptxas may fuse.

The manual allows it where neither names a rounding (9.7.3.3). ptxas 13.0 also fuses `.rn.f32x2`,
and the multiplication by a reciprocal that ends `div.approx` and `div.full`.
A product is followed through moves, packing and negation: within a block, and across blocks in
registers that are written once.
"""

from collections import Counter
from dataclasses import dataclass, replace

from samebits.asm.ptx.syntax import Function, Instruction, Label, Operand, Vector, names_in
from samebits.formats import Rounding
from samebits.lift.ptx.decode import RegisterKey, form_of, register_key
from samebits.semantics.ptx import TYPES, Form


@dataclass(frozen=True, slots=True)
class Product:
    multiply: Instruction
    form: Form
    lane: int
    negated: bool = False
    under_guard: bool = False

    @property
    def is_quotient(self) -> bool:
        return self.form.opcode == "div"


@dataclass(frozen=True, slots=True)
class Fusion:
    """In `lane` of `add`, source `operand` (0 or 1) may be the unrounded `product`."""

    add: Instruction
    lane: int
    operand: int
    product: Product

    def __str__(self) -> str:
        multiply = self.product.multiply
        return (
            f"ptxas may fuse the {multiply.mnemonic} of line {multiply.line}"
            f" into the {self.add.mnemonic} of line {self.add.line}"
        )


# The products that a register holds, by the bit at which each starts.
_Contents = dict[int, Product]


def possible_fusions(function: Function) -> list[Fusion]:
    instructions = function.instructions
    if not any(_multiplies(each) for each in instructions):
        return []
    writes = Counter(key for each in instructions for key in _written(each))
    lasting: dict[RegisterKey | None, _Contents] = {}
    # A block may come before the one that defines its registers.
    _scan(function, writes, lasting)
    return _scan(function, writes, lasting)


def _fusable(form: Form | None) -> bool:
    if form is None or form.type.format is None or len(form.types) > 1:
        return False
    packed_f32 = form.type.name == "f32x2" and form.rounding is Rounding.NEAREST_EVEN
    return form.stated_rounding is None or packed_f32


def _multiplies(instruction: Instruction) -> bool:
    return instruction.opcode in ("mul", "div") and _fusable(form_of(instruction))


def _written(instruction: Instruction) -> list[RegisterKey | None]:
    names = [name for first in instruction.operands[:1] for name in names_in(first)]
    return [(instruction.variable(name.name), name.name) for name in names]


def _scan(
    function: Function,
    writes: Counter[RegisterKey | None],
    lasting: dict[RegisterKey | None, _Contents],
) -> list[Fusion]:
    fusions: list[Fusion] = []
    current: dict[RegisterKey | None, _Contents] = {}
    for statement in function.body or ():
        if isinstance(statement, Label):
            current = {}
            continue
        sources = [
            [current.get(key) or lasting.get(key) or {} for key in _keys(statement, operand)]
            for operand in statement.operands[1:]
        ]
        fusions += _fusions_into(statement, sources)
        for key in _written(statement):
            current.pop(key, None)
        for key, contents in _results(statement, sources):
            if statement.guard is not None:
                contents = {at: replace(each, under_guard=True) for at, each in contents.items()}
            if key is not None:
                (lasting if writes[key] == 1 else current)[key] = contents
    return fusions


def _keys(instruction: Instruction, operand: Operand) -> list[RegisterKey | None]:
    items = operand.items if isinstance(operand, Vector) else (operand,)
    return [register_key(instruction, item) for item in items]


def _fusions_into(add: Instruction, sources: list[list[_Contents]]) -> list[Fusion]:
    form = form_of(add) if add.opcode in ("add", "sub") else None
    if form is None or not _fusable(form):
        return []
    return [
        Fusion(add, start // form.type.lane_bits, operand, product)
        for operand, parts in enumerate(sources)
        for contents in parts
        for start, product in contents.items()
        if product.form.format == form.format
        and ("ftz" in product.form) == ("ftz" in form)
        and (
            form.type == product.form.type
            or not (form.stated_rounding or product.form.stated_rounding)
        )
    ]


def _results(
    instruction: Instruction, sources: list[list[_Contents]]
) -> list[tuple[RegisterKey | None, _Contents]]:
    """What the instruction's destinations hold."""
    if instruction.opcode not in ("mul", "div", "neg", "mov") or not sources or not all(sources):
        return []
    destinations = _keys(instruction, instruction.operands[0])
    form = form_of(instruction)
    if instruction.opcode in ("mul", "div"):
        if form is None or not _fusable(form) or "sat" in form:
            return []
        lanes = range(form.type.lanes)
        products = {n * form.type.lane_bits: Product(instruction, form, n) for n in lanes}
        return [(key, products) for key in destinations]
    if form is not None:
        negated = {
            start: replace(product, negated=not product.negated)
            for start, product in sources[0][0].items()
            if product.form.format == form.type.format
        }
        return [(key, negated) for key in destinations]
    type = TYPES.get(instruction.modifiers[0]) if len(instruction.modifiers) == 1 else None
    if instruction.opcode != "mov" or type is None or not destinations:
        return []
    piece, part = type.bits // len(sources[0]), max(type.bits // len(destinations), 1)
    moved: list[_Contents] = [{} for _ in destinations]
    for index, contents in enumerate(sources[0]):
        for start, product in contents.items():
            place, low = divmod(index * piece + start, part)
            if low + product.form.format.bits <= part and place < len(moved):
                moved[place][low] = product
    return list(zip(destinations, moved, strict=True))
