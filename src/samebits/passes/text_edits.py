"""The order of the passes that edit a module's text, before and after those on the graph.

Each keeps the line numbers. One that few modules need is imported late, for a cold command's sake.
"""

from samebits.formats import Environment
from samebits.passes.branches import (
    HALF_PHI,
    without_choices_of_halves,
    without_guards_of_roundings,
)
from samebits.passes.foreign import without_foreign_declarations
from samebits.passes.options import Options
from samebits.passes.unbundling import unbundle
from samebits.patterns import regex
from samebits.rewrite.risks.kinds import lacks_16_bit_registers
from samebits.rewrite.rule import Phase
from samebits.rules import rule_index
from samebits.targets import Isa, Target

_HALF_VARIABLE = ("global half ", "global bfloat ", "constant half ", "constant bfloat ")
_HALF_LOAD = regex(r"= load (?:half|bfloat|i16),")
_ODD_LANES = regex(r" x i(?!(?:16|32|64|128)>)\d\d+>")
_TYPE_DEFINITION = regex(r"type\b(?<=[=\s]type)(?!:)")
_OUR_PREFIX = regex(r'sb(?:(?<=%sb)|(?<=%"sb))_*(?=\.)')
_HARD_DIVISION = regex(r"= [su](?:div|rem) (?:.*, %|.*\bi(?:3[3-9]|[4-6]\d)\b)")


def edit_integers(text: str, target: Target, options: Options) -> str:
    """What even a module without floating point needs."""
    if target.isa is Isa.AMDGCN and _ODD_LANES.search(text):
        from samebits.passes.wide_lanes import refuse_cut_lanes

        refuse_cut_lanes(text)
    if target.isa is Isa.PTX and ("atomic" in text or "cmpxchg" in text):
        from samebits.passes.atomic_fences import with_atomic_fences

        text = with_atomic_fences(text, target)
    if target.isa is not Isa.AMDGCN or options.only_fusion:
        return text
    if _HARD_DIVISION.search(text):
        from samebits.passes.short_division import without_short_divisions

        text = without_short_divisions(text, unused_prefix(text))
    if target.generation < 9 and ("addrspacecast" in text or "@llvm.amdgcn.is." in text):
        from samebits.passes.apertures import with_own_flat_casts

        text = with_own_flat_casts(text, unused_prefix(text))
    return text


def edit_before_reading(text: str, target: Target, options: Options) -> str:
    """Edits that let the graph see more."""
    if _TYPE_DEFINITION.search(text):
        from samebits.passes.type_names import with_distinct_type_names

        text = with_distinct_type_names(text, unused_prefix(text))
    if target.isa is Isa.PTX:
        from samebits.passes.reflection import resolve_reflection

        text = resolve_reflection(text, target, unused_prefix(text))
    if options.reproducible:
        from samebits.passes.reproducible import settle

        resolving = rule_index(target, Environment(), Phase.RESOLVE)
        text = settle(text, resolving, for_optimiser=options.only_fusion)
    if target.isa is Isa.PTX and HALF_PHI.search(text) and not options.only_fusion:
        text = without_choices_of_halves(text, target, unused_prefix(text))
    if target.isa is Isa.AMDGCN and ", 65536" in text and not options.only_fusion:
        text = without_guards_of_roundings(text, unused_prefix(text))
    if (target.isa is Isa.AMDGCN or _HALF_LOAD.search(text)) and not options.only_fusion:
        from samebits.passes.neighbours import join_neighbours

        text = join_neighbours(text, unused_prefix(text))
    always = options.reproducible or lacks_16_bit_registers(target)
    return unbundle(text, target, unused_prefix(text), always=always)


def edit_after_writing(text: str, target: Target, options: Options) -> str:
    if lacks_16_bit_registers(target) and not options.only_fusion:
        from samebits.passes.carrying import carry_as_integers

        text = carry_as_integers(text, unused_prefix(text))
    if target.isa is Isa.PTX and any(words in text for words in _HALF_VARIABLE):
        from samebits.passes.variables import with_integer_variables

        text = with_integer_variables(text)
    return without_foreign_declarations(text)


def unused_prefix(text: str) -> str:
    """No local name of the text starts with it."""
    longest = max(_OUR_PREFIX.findall(text), key=len, default=None)
    return f"%{longest}_." if longest else "%sb."
