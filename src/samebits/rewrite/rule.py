"""The rule type. The compiler matches, and the prover proves, the same instances of it."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import product
from types import MappingProxyType
from typing import Any

from samebits.formats import F32, DenormalMode, Environment, Flush, Format
from samebits.ir.types import FLOAT, Type, floating, vector
from samebits.ops.op import LEAF, Expr, Form, Op
from samebits.records import Record, Struct, cached_property
from samebits.rewrite.conditions import AnyOf, Condition
from samebits.rewrite.graph import Contents
from samebits.rewrite.pair_text import pair_text
from samebits.targets import Feature, Target

_FLUSHING = DenormalMode(Flush.PRESERVE_SIGN, Flush.PRESERVE_SIGN)
IEEE = Environment()
FLUSH_F32 = Environment(f32=_FLUSHING)
FLUSH_ALL = Environment(_FLUSHING, _FLUSHING)
EVERY_MODE = tuple(
    Environment(DenormalMode(*flushes), DenormalMode(*flushes)) for flushes in product(Flush, Flush)
)
"""Covers any function, for a rule in which the mode of only one format counts."""
VALUE_FLAGS = frozenset({"nnan", "ninf", "nsz"})


class Phase(Enum):
    """In the order that they run; lanes are paired just before the last."""

    __hash__ = object.__hash__  # Enum's own is slow, and phases are in the keys of hot caches

    RESOLVE = auto()  # only for reproducible code: settle every freedom one way
    SIMPLIFY = auto()  # operands first, to bring many spellings to one
    SELECT = auto()  # users first, as in all later phases, so the largest pattern wins
    LOWER = auto()  # what selection left or made, such as conversions
    REPAIR = auto()  # keep LLVM's faults from the code that is left
    PACK = auto()  # on two lanes at once, or on one that found no partner


class Rewrite(Record):
    """`emit` may reuse any part of `match` but the whole, and then means the matched value."""

    match: Expr
    emit: Expr
    needs: tuple[Condition | AnyOf, ...] = ()
    """Legality: all that the proof assumes."""
    single_use: tuple[Expr, ...] = ()
    when: tuple[Condition, ...] = ()
    unless: tuple[Condition, ...] = ()
    """Profit, like `single_use` and `when`: the proof holds without."""
    keeps_flags: bool = False
    """The emitted operation takes over the nnan, ninf and nsz of the matched one."""
    drops_flags: frozenset[str] = frozenset()
    """But not these."""


class Rule(Struct):
    build: Callable[..., Rewrite | None]
    phase: Phase
    formats: Sequence[Format] = (F32,)
    """The type of every leaf that `leaves` does not name."""
    leaves: Mapping[str, Type] = MappingProxyType({})
    over: Mapping[str, Sequence[Any]] = MappingProxyType({})
    """Values for the keyword-only parameters of `build`, which gives None to skip a mix."""
    lanes: Sequence[int] = (1,)
    """The last phase matches the most of these. In others two lanes prove a paired spelling."""
    modes: Sequence[Environment] = (IEEE,)
    """Denormal modes; only those of the formats that the rule mentions count."""
    on: Sequence[Feature] = ()
    without: Sequence[Feature] = ()
    only_in: Container[Environment] | None = None
    """The functions that can have a fault, by their modes. Elsewhere the rule is not even built."""
    only_with: Sequence[Op] = ()
    """For a rule with many variants: it is built only for a function that has one of these."""
    only_near: Sequence[Op | Format] = ()
    """What its `when` searches for. A function with none of these is spared the search."""
    any_output_mode: bool = False
    """Only input modes count: the replacement keeps its result, or flushes as the match did."""
    fuses: bool = False
    """It joins a multiply and an add, which `--fp-contract off` forbids even where no bit moves."""
    tested_only: bool = False
    """Too wide for any proof; the prover tests it on aimed inputs, and says so."""

    @property
    def name(self) -> str:
        return self.build.__name__

    @property
    def summary(self) -> str:
        return (self.build.__doc__ or "").partition("\n")[0]

    def is_available(self, target: Target) -> bool:
        return target.has(*self.on) and target.features.isdisjoint(self.without)

    def concerns(self, environment: Environment) -> bool:
        return self.only_in is None or environment in self.only_in

    def may_apply(self, contents: Contents) -> bool:
        return not self.only_near or not contents.isdisjoint(self.only_near)

    def may_match(self, format: Format, contents: Contents) -> bool:
        """Whether its instances for `format` are worth building for such a function."""
        if self.only_with and contents.isdisjoint(self.only_with):
            return False
        # f32 is also the format of a rule that has none.
        if format not in contents and format is not F32:
            return False
        return F32 in contents or set(self._leaf_types(format).values()) != {FLOAT}

    def _leaf_types(self, format: Format) -> dict[str, Type]:
        code = self.build.__code__
        names = code.co_varnames[: code.co_argcount]
        return {name: self.leaves.get(name, floating(format)) for name in names}

    def instances(self, target: Target) -> Iterator["RuleInstance"]:
        for format, width in product(self.formats, self.lanes):
            yield from self.instances_for(target, format, width, self.modes)

    def instances_for(
        self, target: Target, format: Format, width: int, modes: Sequence[Environment]
    ) -> Iterator["RuleInstance"]:
        code = self.build.__code__
        asks_for_mode = "mode" in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        leaves = [
            Expr(LEAF, vector(width, type) if width > 1 else type, value=name)
            for name, type in self._leaf_types(format).items()
        ]
        for values in product(*self.over.values()):
            variant = dict(zip(self.over, values, strict=True))
            label = (format.name + f"x{width}" * (width > 1), *map(_label, variant.items()))
            shared = None if asks_for_mode else self.build(*leaves, **variant)
            for mode in modes:
                rewrite = self.build(*leaves, **variant, mode=mode) if asks_for_mode else shared
                if rewrite:
                    yield from self._alternatives(rewrite, target, mode, label)

    def _alternatives(
        self, rewrite: Rewrite, target: Target, mode: Environment, label: tuple[str, ...]
    ) -> Iterator["RuleInstance"]:
        choices = [need.choices if isinstance(need, AnyOf) else (need,) for need in rewrite.needs]
        mixes = list(product(*choices))
        for number, needs in enumerate(mixes, 1):
            case = (f"case {number}",) * (len(mixes) > 1)
            yield RuleInstance(self, target, mode, label + case, rewrite, needs)


def _label(item: tuple[str, Any]) -> str:
    key, value = item
    if isinstance(value, bool):
        return key if value else ""
    return str(value.value if isinstance(value, Enum) else value)


class RuleInstance(Struct):
    """A rule with every type, variant and mode chosen."""

    rule: Rule
    target: Target
    mode: Environment
    label: tuple[str, ...]
    rewrite: Rewrite
    needs: tuple[Condition, ...]
    kept_flags: frozenset[str] = frozenset()
    """For the proof alone: flags that both sides have."""

    @cached_property
    def name(self) -> str:
        return self.rule.name

    def __str__(self) -> str:
        mode = "" if self.mode == IEEE else f"modes {self.mode.general} and {self.mode.f32}"
        short = {FLUSH_F32: "f32 flushed", FLUSH_ALL: "flushed"}.get(self.mode, mode)
        return f"{self.name}[{', '.join(filter(None, (*self.label, short, self.target.name)))}]"

    def without(self, condition: Condition) -> "RuleInstance":
        return self.replace(needs=tuple(need for need in self.needs if need is not condition))

    def pair(self) -> str:
        """An LLVM module whose `@tgt` refines its `@src` exactly if this instance is right."""
        rewrite = self.rewrite
        return pair_text(
            rewrite.match, rewrite.emit, self.needs, self.kept_flags, self.mode, self.target
        )

    def to_prove(self) -> Iterator["RuleInstance"]:
        yield self
        if self.rewrite.keeps_flags:
            yield self.replace(label=(*self.label, "flags kept"), kept_flags=VALUE_FLAGS)

    @cached_property
    def parts(self) -> list[Expr]:
        return [*self.rewrite.match.walk(), *self.rewrite.emit.walk()]

    @cached_property
    def emitted(self) -> list[Expr]:
        """The parts to be made, operands first."""
        matched = set(self.rewrite.match.walk()) - {self.rewrite.match}
        return list(self.rewrite.emit.walk(matched))

    @cached_property
    def when(self) -> list[tuple[Condition, bool]]:
        """Each condition, and whether it comes out the same in every order of the operands."""
        return [(c, c.is_only_about(self.rewrite.match)) for c in self.rewrite.when]

    @cached_property
    def is_available(self) -> bool:
        return self.rule.is_available(self.target)

    @cached_property
    def uses_asm(self) -> bool:
        return any(part.op.form is Form.ASM for part in self.parts)

    def holds_in(self, environment: Environment) -> bool:
        if environment == self.mode:
            return True
        obeying = [p for p in self.parts if p.op.obeys_mode and p.op.computes]
        read = {arg.type.format for part in obeying for arg in part.args}
        made = set() if self.rule.any_output_mode else {part.type.format for part in obeying}
        here, proved = environment.mode, self.mode.mode
        return all(here(f).input == proved(f).input for f in read if f) and all(
            here(f).output == proved(f).output for f in made if f
        )


def rule(
    phase: Phase, *, on: Feature | Sequence[Feature] = (), **fields: Any
) -> Callable[[Callable[..., Rewrite | None]], Rule]:
    """Declare a rule. The function's positional parameters are its leaves."""
    features = (on,) if isinstance(on, Feature) else on
    return lambda build: Rule(build, phase, on=features, **fields)
