"""The table that joins each spelling of a pure instruction to its one meaning.

A spelling such as "add|sub [rn|rz] [ftz] f32x2 @100" lists the opcode, then each modifier and
type, with `|` between alternatives and brackets around what is optional; `@100` is the first
processor that has it. A shape such as "T = S u32" gives the results and operands: T and S are the
first and second type in the spelling, W is twice as wide as T. What is not listed has no meaning.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import TypeVar

from samebits.formats import Format, Rounding
from samebits.semantics.ptx.types import CARRY, TABLE, TYPES, Type
from samebits.terms import Term, bv

Compute = Callable[..., Term | tuple[Term, ...]]
_ComputeT = TypeVar("_ComputeT", bound=Compute)
_ROUNDINGS = {each.value + suffix: each for each in Rounding for suffix in ("", "i")}
_OPERAND_TYPES = {**TYPES, CARRY.name: CARRY, TABLE.name: TABLE}


class Origin(Enum):
    """Where an instruction was written. Inside IR it may do more, and so a proof covers more.

    There `.ftz` may also flush a result that rounds up to the smallest normal number, since the
    manual does not say when tininess is judged. An intrinsic also follows the LangRef's NaN rules.
    So does the inline asm of a program that is checked, where the manual leaves its NaN open.
    """

    ASSEMBLY = auto()
    INLINE_ASM = auto()
    REFERENCE_ASM = auto()
    INTRINSIC = auto()


@dataclass(frozen=True, slots=True)
class Meaning:
    compute: Compute
    section: str
    shape: str
    lanewise: bool
    legal: Callable[["Form"], bool] | None
    assumes: str | None


@dataclass(frozen=True, slots=True)
class Form:
    """One instruction with all its modifiers."""

    mnemonic: str
    opcode: str
    modifiers: frozenset[str]
    types: tuple[Type, ...]
    results: tuple[Type, ...]
    operands: tuple[Type, ...]
    since: str
    meaning: Meaning
    origin: Origin = Origin.ASSEMBLY

    def __str__(self) -> str:
        return self.mnemonic

    def __contains__(self, modifier: str) -> bool:
        return modifier in self.modifiers

    @property
    def follows_langref(self) -> bool:
        """Whether its NaN is any that the LangRef allows."""
        if self.origin is Origin.INTRINSIC:
            return self.opcode not in ("abs", "neg")
        return self.origin is Origin.REFERENCE_ASM and "NaN" not in self

    @property
    def type(self) -> Type:
        return self.types[0]

    @property
    def format(self) -> Format:
        assert self.type.format is not None
        return self.type.format

    @property
    def stated_rounding(self) -> Rounding | None:
        return next((_ROUNDINGS[word] for word in self.modifiers if word in _ROUNDINGS), None)

    @property
    def rounding(self) -> Rounding:
        return self.stated_rounding or Rounding.NEAREST_EVEN

    def one_of(self, words: str) -> str:
        """Whichever of the `|`-separated modifiers the instruction has, or ""."""
        return next((word for word in words.split("|") if word in self.modifiers), "")

    def apply(self, *operands: Term) -> tuple[Term, ...]:
        """The instruction's results."""
        if self.meaning.lanewise and self.type.lanes > 1:
            rows = zip(*(bv.split(each, self.type.lane_bits) for each in operands), strict=True)
            return (bv.concat(*(self._results(row)[0] for row in rows)),)
        return self._results(operands)

    def _results(self, operands: Sequence[Term]) -> tuple[Term, ...]:
        results = self.meaning.compute(self, *operands)
        return results if isinstance(results, tuple) else (results,)


_SPELLINGS: dict[str, list[tuple[list[str], Meaning]]] = defaultdict(list)


def meaning(
    section: str,
    shape: str,
    *spellings: str,
    lanewise: bool = True,
    legal: Callable[[Form], bool] | None = None,
    assumes: str | None = None,
) -> Callable[[_ComputeT], _ComputeT]:
    """Declare a meaning. A `lanewise` one sees one lane of a packed instruction at a time."""

    def declare(compute: _ComputeT) -> _ComputeT:
        entry = Meaning(compute, section, shape, lanewise, legal, assumes)
        for spelling in spellings:
            opcodes, *words = spelling.split()
            for opcode in opcodes.split("|"):
                _SPELLINGS[opcode].append((words, entry))
        return compute

    return declare


def find_form(opcode: str, modifiers: Sequence[str]) -> Sequence[Form]:
    """The forms with this name; they differ in their number of operands. Modifiers commute."""
    return _index(opcode).get(_key(modifiers), ()) if opcode in _SPELLINGS else ()


def all_forms() -> Iterator[Form]:
    for opcode in list(_SPELLINGS):
        for forms in _index(opcode).values():
            yield from forms


def _key(modifiers: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(modifiers, key=lambda word: "" if word in TYPES else word))


@cache
def _index(opcode: str) -> dict[tuple[str, ...], list[Form]]:
    index = defaultdict(list)
    for words, entry in _SPELLINGS[opcode]:
        since = next((word[1:] for word in words if word.startswith("@")), "50")
        slots = [_alternatives(word) for word in words if not word.startswith("@")]
        for chosen in itertools.product(*slots):
            modifiers = [word for group in chosen for word in group]
            form = _form(opcode, modifiers, since, entry)
            if entry.legal is None or entry.legal(form):
                index[_key(modifiers)].append(form)
    return index


def _alternatives(word: str) -> list[list[str]]:
    alternatives = [each.split(".") for each in word.strip("[]").split("|")]
    return [[], *alternatives] if word.startswith("[") else alternatives


def _form(opcode: str, words: list[str], since: str, entry: Meaning) -> Form:
    types = tuple(TYPES[word] for word in words if word in TYPES)
    modifiers = frozenset(word for word in words if word not in TYPES)
    results, operands = _resolve(entry.shape, types)
    return Form(
        ".".join([opcode, *words]), opcode, modifiers, types, results, operands, since, entry
    )


@cache
def _resolve(shape: str, types: tuple[Type, ...]) -> tuple[tuple[Type, ...], ...]:
    def named(letter: str) -> Type:
        if letter == "W":
            return TYPES[f"{types[0].name[0]}{2 * types[0].bits}"]
        return types["TS".index(letter)] if letter in ("T", "S") else _OPERAND_TYPES[letter]

    return tuple(tuple(map(named, side.split())) for side in shape.split("="))
