"""Replace inline PTX on 16-bit floats by the IR that means the same, so that the rules see it.

NVIDIA's headers keep such floats in integers. Where one goes from asm to asm, or is only packed
and unpacked on the way, it stays a float. Every line keeps its number.
"""

from collections.abc import Container

from samebits.errors import SamebitsError
from samebits.ir.attributes import FLAG_ATTRIBUTES, implied_flags
from samebits.ir.body import Statement, renamed, reverse_postorder
from samebits.ir.module import Function, Module
from samebits.ir.types import FLOAT, I16, I32, Type
from samebits.ir.values import Constant, InlineAsm, Instruction, Local, Undefined, Value
from samebits.ops import ir, spelling
from samebits.ops.inline_ptx import NotRead, read_inline_ptx
from samebits.ops.op import CONSTANT, GATHER, LANE, LEAF, Expr, bits
from samebits.ops.reading import ASM_ON_HALVES
from samebits.ops.registers import half_of, joined, recast
from samebits.ops.spelling import NO_FLAGS, Operand, Speller
from samebits.patterns import regex
from samebits.rewrite.folding import fold

_CONTRACT = frozenset({"contract"})
_CONVERSIONS = (ir.fpext, ir.fptrunc, ir.sitofp, ir.uitofp)
_PACKING = regex(r"= (?:trunc|zext|lshr|shl|or|and|mul)\b[a-z ]* i(?:16|32) ")
_ASM_BETWEEN_HALVES = regex(r' asm "[^"]*(?:\.approx|cvt)\.')
"""The f32 instructions with which the headers compute a 16-bit function."""
_PROMISE = regex(rf'"({"|".join(FLAG_ATTRIBUTES)})"\s*=\s*"true"')
_PLAIN_ARITHMETIC = regex(r"= f(?:add|sub|mul) ((?:[a-z]+ )*?)(?:<\d+ x )?(half|bfloat|float)\b")
_HIGH_HALF = 0xFFFF0000


def with_inline_ptx_read(
    text: str, prefix: str, spared: Container[int], *, fuses_everywhere: bool
) -> str:
    """`prefix` starts no local name of the text.

    On the `spared` lines only a product is read, which ptxas could otherwise fuse as it likes.
    """
    module, speller = Module(text), Speller(prefix)
    bodies = {
        function: _Reader(function, speller, spared, fuses_everywhere).body()
        for function in module.definitions
        if ASM_ON_HALVES.search(function.body or "")
        and "strictfp" not in function.header.attributes
    }
    text = module.with_bodies(bodies)
    # What a function's attributes promise of its instructions was never promised of its asm.
    changed = (function for function, body in bodies.items() if body != function.body)
    if any(implied_flags(function.header.attributes) for function in changed):
        text = _PROMISE.sub(r'"\1"="false"', text)
    missing = (line for name, line in speller.declarations.items() if name not in module.functions)
    return text + "".join(f"\n{line}\n" for line in missing)


class _Reader:
    def __init__(
        self, function: Function, speller: Speller, spared: Container[int], fuses_everywhere: bool
    ) -> None:
        self.function = function
        self.speller = speller
        self.spared = spared
        self.fuses_everywhere = fuses_everywhere
        self.mixed = {
            type
            for flags, type in _PLAIN_ARITHMETIC.findall(function.body or "")
            if fuses_everywhere or "contract" in flags or "fast" in flags
        }
        """The types whose own instructions may fuse. Loose asm on them stays, and so apart."""
        self.held: dict[str, Expr] = {}
        """For a name, its bits as moves of values that have names themselves."""
        self.floats: set[str] = set()
        """The names that hold nothing but results of inline PTX, and constants."""
        self.products: set[str] = set()
        """The new names of the values that ptxas could take unrounded."""
        self.rounded: set[str] = set()
        """The names that hold such a value after integer operations, which end that."""
        self.casts: dict[tuple[str, Type], Operand] = {}

    def body(self) -> str:
        blocks = reverse_postorder(self.function.blocks)
        texts: dict[Statement, str] = {}
        exports: dict[Statement, str] = {}
        for block in blocks:
            self.speller.start_block()
            self.casts.clear()
            for statement in block.statements:
                is_asm = statement.opcode == "call" and _is_worth_reading(statement.text)
                if statement.name and (is_asm or _PACKING.search(statement.text)):
                    self._read(statement, texts, exports)
        return self.function.edited_body(self._with_exports(texts, exports))

    def _read(
        self, statement: Statement, texts: dict[Statement, str], exports: dict[Statement, str]
    ) -> None:
        name, is_asm = statement.name or "", statement.opcode == "call"
        try:
            parsed = self.function.module.parse(statement)
            self.speller.location = statement.location
            value = self._asm(parsed, statement.line) if is_asm else self._packing(parsed)
        except (SamebitsError, NotRead):
            return
        self.held[name] = value
        past_integers = not is_asm or not self.rounded.isdisjoint(statement.uses())
        if past_integers and self._holds_product(value):
            self.rounded.add(name)
        if is_asm or self.floats.issuperset(statement.uses()):
            self.floats.add(name)
            texts[statement] = self._take_lines()
            exports[statement] = self._export(name, value, parsed.type)

    def _asm(self, parsed: Instruction, line: int) -> Expr:
        asm = parsed.callee
        has_bundle = any(word.startswith("[") for word in parsed.attributes)
        if not isinstance(asm, InlineAsm) or asm.side_effects or has_bundle:
            raise NotRead
        value, fusible = read_inline_ptx(
            asm.template,
            asm.constraints,
            [self._value(operand) for operand in parsed.operands],
            self.function.environment,
            fuses_everywhere=self.fuses_everywhere,
        )
        if value.type.bits != parsed.type.bits or not _is_register(parsed.type):
            raise NotRead
        if any(x.type.scalar.text in self.mixed for x in fusible):
            raise NotRead
        if line in self.spared and not any(x.op is ir.fmul for x in fusible):
            raise NotRead
        if any(isinstance(each, Local) and each.name in self.rounded for each in parsed.operands):
            fusible = {x for x in fusible if x.op is ir.fmul}
        return self._computed(recast(value, FLOAT) if parsed.type is FLOAT else value, fusible, {})

    def _holds_product(self, value: Expr) -> bool:
        return any(part.value in self.products for part in value.walk())

    def _packing(self, parsed: Instruction) -> Expr:
        """The integer operations with which a compiler takes a word apart, or makes one."""
        opcode, (first, *others) = parsed.opcode, map(self._value, parsed.operands)
        types, zero = (parsed.operands[0].type, parsed.type), bits(I16, 0)
        if types == (I32, I16):
            return half_of(first, 0)
        if types == (I16, I32):
            return joined(first, zero)
        if types != (I32, I32):
            raise NotRead
        low, high = half_of(first, 0), half_of(first, 1)
        amount = int(others[0].value) if others[0].op is CONSTANT else -1
        moves = {
            ("lshr", 16): (high, zero),
            ("shl", 16): (zero, low),
            ("and", _HIGH_HALF): (zero, high),
            ("and", 0xFFFF): (low, zero),
        }
        if _is_zero(high):
            moves["mul", 0x10001] = low, low
        if (opcode, amount) in moves:
            return joined(*moves[opcode, amount])
        other_low, other_high = half_of(others[0], 0), half_of(others[0], 1)
        if opcode == "or" and _is_zero(high) and _is_zero(other_low):
            return joined(low, other_high)
        if opcode == "or" and _is_zero(low) and _is_zero(other_high):
            return joined(other_low, high)
        raise NotRead

    def _value(self, operand: Value) -> Expr:
        if not _is_register(operand.type):
            raise NotRead
        if isinstance(operand, Local):
            return self.held.get(operand.name) or Expr(LEAF, operand.type, value=operand.name)
        if isinstance(operand, Constant | Undefined):
            return bits(operand.type, operand.bits if isinstance(operand, Constant) else 0)
        raise NotRead

    def _computed(self, x: Expr, fusible: set[Expr], done: dict[Expr, Expr]) -> Expr:
        """Write the operations of `x`, and give the moves that are left."""
        if x not in done and x.args:
            args = tuple(self._computed(arg, fusible, done) for arg in x.args)
            done[x] = Expr(x.op, x.type, args, x.value)
            if x.op.computes and x.op is not ir.bitcast:
                done[x] = self._folded(done[x]) or self._written(done[x], may_fuse=x in fusible)
        return done.get(x, x)

    def _folded(self, x: Expr) -> Expr | None:
        """The headers convert even a literal by asm."""
        if x.op not in _CONVERSIONS or x.args[0].op is not CONSTANT:
            return None
        source = x.args[0].type, int(x.args[0].value)
        result = fold(x.op, x.type, [source], self.function.environment)
        return None if result is None else bits(x.type, result)

    def _written(self, x: Expr, *, may_fuse: bool) -> Expr:
        operands, flags = [*map(self._operand, x.args)], _CONTRACT if may_fuse else NO_FLAGS
        name = self.speller.name(self.speller.apply(x.op, x.type, operands, flags))
        if (x.op is ir.fmul and may_fuse) or (x.op is ir.fneg and self._holds_product(x)):
            self.products.add(name)
        return Expr(LEAF, x.type, value=name)

    def _operand(self, x: Expr) -> Operand:
        if x.op is LEAF:
            return Operand(x.type, str(x.value))
        if x.op is CONSTANT:
            return spelling.constant(x.type, int(x.value))
        operands = [self._operand(arg) for arg in x.args]
        if x.op is LANE:
            return operands[0].lane(int(x.value))
        if x.op is GATHER:
            return spelling.gather(operands)
        # Two casts of one word would look like two registers.
        key = self.speller.name(operands[0]), x.type
        if key not in self.casts:
            self.casts[key] = self.speller.apply(x.op, x.type, operands)
        return self.casts[key]

    def _export(self, name: str, value: Expr, type: Type) -> str:
        """What defines the name. It may be left out, so nothing else may come to use its parts."""
        self.speller.start_block()
        casts, self.casts = self.casts, {}
        whole = self.speller.typed(self._operand(recast(value, type)))
        self.speller.start_block()
        self.casts = casts
        self.speller.define(f"bitcast {whole} to {type}", name)
        return self._take_lines()

    def _take_lines(self) -> str:
        text = " ".join(self.speller.lines)
        self.speller.lines.clear()
        return text

    def _with_exports(
        self, texts: dict[Statement, str], exports: dict[Statement, str]
    ) -> dict[Statement, str]:
        """Only a name that is still used is defined: an idle use would keep a product unfused."""
        others = [each for each in self.function.statements if each not in texts]
        used = {name for each in others if not each.is_debug for name in each.uses()}
        gone = {each.name or "": "poison" for each in texts if each.name not in used}
        edits = {
            each: each.in_its_lines(text if each.name in gone else f"{text} {exports[each]}")
            for each, text in texts.items()
        }
        return edits | {each: renamed(each.text, gone) for each in others if each.is_debug}


def _is_worth_reading(text: str) -> bool:
    return bool(ASM_ON_HALVES.search(text) or _ASM_BETWEEN_HALVES.search(text))


def _is_register(type: Type) -> bool:
    return type.bits in (16, 32) and type.scalar.bits >= 16 and not type.text.startswith("ptr")


def _is_zero(x: Expr) -> bool:
    return x.op is CONSTANT and not x.value
