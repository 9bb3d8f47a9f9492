"""What attributes say about floating point, in the spellings of LLVM 14 to 24."""

import re
from collections.abc import Iterable, Mapping

from samebits.errors import InputError
from samebits.formats import DenormalMode, Environment, FloatClass, Flush

FAST_MATH = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
INTEGER_FLAGS = ("nuw", "nsw", "exact", "disjoint", "nneg", "samesign")

FLAG_ATTRIBUTES = {
    "no-nans-fp-math": "nnan",
    "no-infs-fp-math": "ninf",
    "no-signed-zeros-fp-math": "nsz",
}
_FLUSH_WORDS = {flush.value.replace("-", ""): flush for flush in Flush}
_CLASS_WORDS = {
    "all": FloatClass.ALL,
    "nan": FloatClass.NAN,
    "snan": FloatClass.SIGNALING_NAN,
    "qnan": FloatClass.QUIET_NAN,
} | {
    sign + size: signs & sizes
    for sign, signs in (("", -1), ("n", FloatClass.NEGATIVE), ("p", FloatClass.POSITIVE))
    for size, sizes in (
        ("inf", FloatClass.INFINITY),
        ("norm", FloatClass.NORMAL),
        ("sub", FloatClass.SUBNORMAL),
        ("zero", FloatClass.ZERO),
    )
}


def attribute_table(words: Iterable[str]) -> dict[str, str]:
    """Each attribute's argument: none for `nounwind`, `b` for `"a"="b"` and for `a(b)`."""
    table = {}
    for word in words:
        if word.startswith('"'):
            key, _, value = word.partition('"="')
            table[key.strip('"')] = value.removesuffix('"')
        else:
            key, _, value = word.partition("(" if "(" in word else " ")
            table[key] = value.removesuffix(")")
    return table


def fast_math_flags(words: Iterable[str]) -> frozenset[str]:
    """The fast-math flags among an instruction's words, with `fast` spelled out."""
    present = frozenset(words)
    return frozenset(FAST_MATH) if "fast" in present else present.intersection(FAST_MATH)


def implied_flags(attributes: Mapping[str, str]) -> frozenset[str]:
    """The flags that a function's attributes give to all of its instructions."""
    return frozenset(flag for key, flag in FLAG_ATTRIBUTES.items() if attributes.get(key) == "true")


def excluded_classes(words: Iterable[str]) -> int:
    """The classes that `nofpclass` rules out, among a parameter's or a call's attributes."""
    mask = 0
    for word in attribute_table(words).get("nofpclass", "").split():
        mask |= int(word) if word.isdigit() else _CLASS_WORDS.get(word, 0)
    return mask


def environment(attributes: Mapping[str, str]) -> Environment:
    general = attributes.get("denormal-fp-math", "")
    f32 = attributes.get("denormal-fp-math-f32", "")
    for part in filter(None, attributes.get("denormal_fpenv", "").split(",")):
        label, _, mode = part.rpartition(":")
        general, f32 = (general, mode) if label else (mode, f32)
    return Environment(_mode(general), _mode(f32 or general))


def spell_environment(modes: Environment) -> str:
    """The function attributes that declare `modes` to LLVM 22."""
    words = []
    if modes.general != DenormalMode():
        words.append(f'"denormal-fp-math"="{modes.general}"')
    if modes.f32 != modes.general:
        words.append(f'"denormal-fp-math-f32"="{modes.f32}"')
    return " ".join(words)


def _mode(text: str) -> DenormalMode:
    words = re.findall(r"\w+", text.replace("-", "")) or ["ieee"]
    if len(words) > 2 or not all(word in _FLUSH_WORDS for word in words):
        raise InputError(f"{text.strip()!r} is not a denormal mode")
    return DenormalMode(_FLUSH_WORDS[words[0]], _FLUSH_WORDS[words[-1]])
