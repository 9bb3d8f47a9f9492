"""Lifts the instructions that only compute: those with a form, and `mov`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from samebits.asm.ptx.syntax import Instruction
from samebits.errors import InputError
from samebits.lift.ptx.context import CARRY_FLAG, Context
from samebits.lift.ptx.decode import Modifiers
from samebits.lift.ptx.fusion import Fusion
from samebits.semantics.ptx import TYPES, Form, Origin, find_form
from samebits.semantics.ptx.floats import fused_multiply_add, multiply
from samebits.semantics.ptx.modifiers import CANONICAL_NAN, TININESS
from samebits.semantics.ptx.types import CARRY
from samebits.terms import Term, bv, fp, freedom


class Arithmetic:
    """A multiplication that may be fused saves its factors, for the addition to use again."""

    def __init__(self, context: Context, fusions: Sequence[Fusion], origin: Origin) -> None:
        self._context = context
        self._origin = origin
        self._fusions: dict[Instruction, list[Fusion]] = defaultdict(list)
        self._factors: dict[Instruction, tuple[Term, Term]] = {}
        for fusion in fusions:
            self._fusions[fusion.add].append(fusion)
            bits = fusion.product.form.type.bits
            factors = context.temporary(bits), context.temporary(bits)
            self._factors.setdefault(fusion.product.multiply, factors)

    def lift(self, form: Form) -> None:
        context = self._context
        instruction = context.instruction
        if self._origin is not Origin.ASSEMBLY:
            form = replace(form, origin=self._origin)
        elif "ftz" in form and form.opcode in ("mul", "fma", "mad", "div", "rcp", "cvt"):
            context.assumptions.add(TININESS)
        assumption = form.meaning.assumes
        if assumption and not (form.follows_langref and assumption == CANONICAL_NAN):
            context.assumptions.add(assumption)

        destination, *sources = instruction.operands
        converts = form.opcode == "cvt"
        values = [
            context.read(source, type, wider=converts)
            for source, type in zip(sources, form.operands, strict=False)
        ]
        if CARRY in form.operands:
            values.append(CARRY_FLAG)
        results = list(form.apply(*values))
        if CARRY in form.results:
            context.assign(CARRY_FLAG, results.pop())
        if instruction in self._fusions:
            results = [self._maybe_fused(form, values, results[0])]
        for register, value in zip(self._factors.get(instruction, ()), values, strict=False):
            context.assign(register, value)
        if converts:
            context.write(destination, results[0], extend=form.results[0])
        else:
            context.write_pair(destination, *results)
        context.step()

    def _maybe_fused(self, form: Form, values: list[Term], unfused: Term) -> Term:
        format = form.format
        lanes = bv.split(unfused, format.bits)
        for fusion in self._fusions[self._context.instruction]:
            product = fusion.product
            a, b = (
                bv.split(each, format.bits)[product.lane]
                for each in self._factors[product.multiply]
            )
            c = bv.split(values[1 - fusion.operand], format.bits)[fusion.lane]
            subtracts = form.opcode == "sub"
            if product.negated != (subtracts and fusion.operand == 1):
                a = fp.neg(format, a)
            if subtracts and fusion.operand == 0:
                c = fp.neg(format, c)
            applies = bv.TRUE
            if product.is_quotient:
                # `div.full` scales the other divisors first.
                (reciprocal,) = find_form("rcp", ("approx", "f32"))
                divisor, (b,) = b, reciprocal.apply(b)
                applies = fp.is_normal(format, divisor) & fp.is_normal(format, b)
            fused = bv.select(applies, fused_multiply_add(form, a, b, c), lanes[fusion.lane])
            if product.under_guard:
                # Where a guard failed, the register holds some other value.
                held = bv.split(values[fusion.operand], format.bits)[fusion.lane]
                expected = multiply(product.form, a, b)
                if subtracts and fusion.operand == 1:
                    expected = fp.neg(format, expected)
                fused = bv.select(fp.eq(format, held, expected), fused, lanes[fusion.lane])
            lanes[fusion.lane] = freedom.either(lanes[fusion.lane], fused)
        return bv.concat(*lanes)


def move(context: Context) -> None:
    """`mov` copies, packs and unpacks (9.7.9.3-4)."""
    modifiers = Modifiers(context.instruction)
    lanes, type = modifiers.lanes(), modifiers.type()
    destination, source = modifiers.finish(2)
    count = lanes if lanes > 1 else None
    sources, destinations = context.elements(source, count), context.elements(destination, count)
    total = type.bits * lanes
    piece = type if len(sources) == lanes else TYPES.get(f"b{total // len(sources)}")
    if piece is None or piece.bits * len(sources) != total or total % len(destinations):
        raise InputError(f"the parts do not make up a .{type.name} value")
    value = bv.concat(*(context.read(each, piece) for each in sources))
    for target, part in zip(destinations, bv.split(value, total // len(destinations)), strict=True):
        context.write(target, part)
    context.step()
