"""Each `llvm.nvvm.*` intrinsic as the PTX that it stands for, so that both have one meaning.

In that text, `$0`, `$1`, ... are the intrinsic's results and then its arguments, as in inline asm.
Sources: LLVM 22's IntrinsicsNVVM.td, and the instruction that its back end selects for each.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from samebits.errors import Unsupported


@dataclass(frozen=True, slots=True)
class Use:
    """A call's circumstances. `constants` has None for an argument that is not one."""

    result_bits: Sequence[int]
    argument_bits: Sequence[int]
    constants: Sequence[int | None]
    flushes_f32: bool


_Translate = Callable[[re.Match[str], Use], str]

_TYPES = {
    "f": "f32",
    "d": "f64",
    "h": "f16",
    "i": "s32",
    "ui": "u32",
    "ll": "s64",
    "ull": "u64",
    "s": "s16",
    "us": "u16",
    "v2f16": "f16x2",
    "v2bf16": "bf16x2",
    "ff": "f32",
    "h.f": "f32.f16",
    "bf.f": "f32.bf16",
}
_FLOAT = r"(h\.f|bf\.f|f|d|f32|f64|b?f16(?:x2)?|v2b?f16)"
_OPERATIONS = r"(add|sub|mul|div|fma|rcp|r?sqrt|ex2|lg2|sin|cos|tanh|fmin|fmax|f?abs|neg)"
_INTEGER = r"(u?s|u?i|u?ll)"
_MODIFIERS = r"((?:\.(?:r[nzmp]a?|approx|ftz|sat|relu|satfinite|nan|xorsign|abs))*)"
_OVERLOADS = r"(?:\.(?:v\d+)?(?:p\d\w*|[if]\d+|bf16))*"
_SPACES = {"0": "", "1": ".global", "3": ".shared", "4": ".const", "5": ".local"}
_TO_INTEGRAL = {"round": "rni", "trunc": "rzi", "floor": "rmi", "ceil": "rpi"}
_WITHOUT_EFFECT = (
    r"fence\..+|nanosleep|prefetchu?\..+"
    r"|applypriority\..+|setmaxnreg\..+|pm\.event\.mask"
)


def _type(name: str) -> str:
    return _TYPES.get(name, name)


def _all(mnemonic: str, use: Use) -> str:
    """The instruction with every result and argument, in order."""
    results = len(use.result_bits)
    names = [f"${n}" for n in range(results + len(use.argument_bits))]
    operands = ["|".join(names[:results])] * bool(results) + names[results:]
    return f"{mnemonic} {', '.join(operands)};"


def _flag(use: Use, index: int) -> bool:
    if index >= len(use.constants) or use.constants[index] is None:
        raise Unsupported(f"argument {index + 1} of this intrinsic must be a constant")
    return bool(use.constants[index])


def _arithmetic(match: re.Match[str], use: Use) -> str:
    opcode = {"fmin": "min", "fmax": "max", "fabs": "abs"}.get(match[1], match[1])
    return _all(f"{opcode}{match[2].replace('nan', 'NaN')}.{_type(match[3])}", use)


def _conversion(match: re.Match[str], use: Use) -> str:
    source, to, modifiers = _type(match[1]), _type(match[2]), match[3]
    if re.fullmatch(r"[su]\d+", to):
        modifiers = re.sub(r"\.r[nzmp]", r"\g<0>i", modifiers)
    if to[0] == "e" and "satfinite" not in modifiers:
        modifiers += ".satfinite"
    return _all(f"cvt{modifiers}.{to}.{source}", use)


def _space(name: str) -> str:
    """The state space of the first pointer in an overloaded name."""
    number = re.search(r"\.p(\d)", name)
    return _SPACES.get(number[1], ".unknown") if number else ""


def _atomic(match: re.Match[str], use: Use) -> str:
    operation, bits = match[1], use.argument_bits[-1]
    if re.search(r"\.(gen\.f|f32|f64)\b", match[0]):
        kind = ("noftz.bf" if "bf16" in match[0] else "noftz.f") if bits == 16 else "f"
    else:
        kind = {"add": "s", "min": "s", "max": "s", "inc": "u", "dec": "u"}.get(operation, "b")
    values = "$2, $3" if operation == "cas" else "$2"
    scope = "".join(re.findall(r"\.(?:cta|sys)\b", match[0]))
    return f"atom{scope}{_space(match[0])}.{operation}.{kind}{bits} $0, [$1], {values};"


def _barrier_reduction(operation: str, operands: str) -> str:
    return f"bar.red.{operation}.{'u32' if operation == 'popc' else 'pred'} {operands};"


def _legacy_barrier_reduction(match: re.Match[str], use: Use) -> str:
    test = ".reg .pred p; setp.ne.u32 p, $1, 0;"
    if match[1] == "popc":
        return test + _barrier_reduction("popc", "$0, 0, p")
    return test + _barrier_reduction(match[1], "p, 0, p") + "selp.u32 $0, 1, 0, p;"


def _shuffle(match: re.Match[str], use: Use) -> str:
    first = len(use.result_bits)
    mask = f", ${first}" if match[1] else ""
    operands = ", ".join(f"${first + bool(mask) + n}" for n in range(3))
    return f"shfl{match[1] or ''}.{match[2]}.b32 {'$0|$1' if match[3] else '$0'}, {operands}{mask};"


def _redux(match: re.Match[str], use: Use) -> str:
    kinds = {"u": "u32", "f": "f32", "": "s32" if match[2] in ("add", "min", "max") else "b32"}
    return _all(f"redux.sync.{match[2]}{match[3]}.{kinds[match[1]]}", use)


def _special_register(match: re.Match[str], use: Use) -> str:
    name = match[1].replace(".", "_") + (match[2] or "")
    return f"mov.u{use.result_bits[0]} $0, {'WARP_SZ' if name == 'warpsize' else '%' + name};"


# A string is a template for `re.Match.expand`; without a `;` it takes all operands in order.
_TRANSLATIONS: dict[str, str | _Translate] = {
    r"sqrt\.f": lambda m, use: _all("sqrt.rn.ftz.f32" if use.flushes_f32 else "sqrt.rn.f32", use),
    rf"{_OPERATIONS}{_MODIFIERS}\.{_FLOAT}": _arithmetic,
    r"div\.full(\.ftz)?": r"div.full\1.f32",
    r"(round|trunc|floor|ceil)(\.ftz)?\.([fd])": lambda m, use: _all(
        f"cvt.{_TO_INTEGRAL[m[1]]}{m[2] or ''}" + f".{_type(m[3])}" * 2, use
    ),
    r"saturate(\.ftz)?\.([fd])": lambda m, use: _all(
        f"cvt{m[1] or ''}.sat" + f".{_type(m[2])}" * 2, use
    ),
    rf"(ff|[fdh]|u?i|u?ll)2([fdh]|u?i|u?ll|b?f16(?:x2)?|tf32){_MODIFIERS}": _conversion,
    rf"(ff|\w+x2)\.to\.(\w+x2)(\.r[nzp]{_MODIFIERS})": _conversion,
    r"ue8m0x2\.to\.bf16x2": "cvt.rn.bf16x2.ue8m0x2",
    r"d2i\.lo": "mov.b64 {$0, _}, $1;",
    r"d2i\.hi": "mov.b64 {_, $0}, $1;",
    r"lohi\.i2d": "mov.b64 $0, {$1, $2};",
    r"swap\.lo\.hi\.b64": ".reg .b32 a, b; mov.b64 {a, b}, $1; mov.b64 $0, {b, a};",
    r"move\..+|bitcast\.\w+": lambda m, use: _all(f"mov.b{use.result_bits[0]}", use),
    rf"mulhi\.{_INTEGER}": lambda m, use: _all(f"mul.hi.{_type(m[1])}", use),
    rf"mul24\.{_INTEGER}": lambda m, use: _all(f"mul24.lo.{_type(m[1])}", use),
    rf"(sad|abs|min|max)\.{_INTEGER}": lambda m, use: _all(f"{m[1]}.{_type(m[2])}", use),
    r"(clz|popc|brev)(\.i|\.ll|32|64)": lambda m, use: _all(f"{m[1]}.b{use.argument_bits[0]}", use),
    r"rotate\.b32": "shf.l.wrap.b32 $0, $1, $1, $2;",
    r"prmt(\.f4e|\.b4e)?": r"prmt.b32\1",
    r"prmt\.(rc8|rc16|ecl|ecr)": r"prmt.b32.\1 $0, $1, 0, $2;",
    r"fns": "fns.b32",
    r"bmsk\.(clamp|wrap)": r"bmsk.\1.b32",
    r"sext\.(clamp|wrap)": r"szext.\1.s32",
    r"zext\.(clamp|wrap)": r"szext.\1.u32",
    r"fsh([lr])\.clamp\.i32": r"shf.\1.clamp.b32 $0, $2, $1, $3;",
    r"flo\.([su])\.i(32|64)": lambda m, use: (
        f"bfind{'.shiftamt' * _flag(use, 1)}.{m[1]}{m[2]} $0, $1;"
    ),
    r"idp4a\.([su])\.([su])": r"dp4a.\g<1>32.\g<2>32",
    r"idp2a\.([su])\.([su])": lambda m, use: (
        f"dp2a.{'hi' if _flag(use, 2) else 'lo'}.{m[1]}32.{m[2]}32 $0, $1, $2, $4;"
    ),
    r"read\.ptx\.sreg\.([\w.]+?)(\.[xyzw])?": _special_register,
    r"isspacep\.(const|global|local|shared)": r"isspacep.\1",
    rf"ld[ug]\.global\.[fip]{_OVERLOADS}": lambda m, use: (
        f"ld{_space(m[0][m[0].rindex('.') :])}.nc.b{use.result_bits[0]} $0, [$1];"
    ),
    rf"atomic\.(\w+)\.gen\.[fi]\.(?:cta|sys){_OVERLOADS}": _atomic,
    rf"atomic\.load\.(add|inc|dec)(?:\.32)?{_OVERLOADS}": _atomic,
    r"cp\.async\.(c[ag])\.shared\.global\.(\d+)": r"cp.async.\1.shared.global [$0], [$1], \2;",
    r"cp\.async\.(c[ag])\.shared\.global\.(\d+)\.s": (
        r"cp.async.\1.shared.global [$0], [$1], \2, $2;"
    ),
    r"barrier0": "bar.sync 0;",
    r"barrier0\.(popc|and|or)": _legacy_barrier_reduction,
    r"barrier(\.n)?|bar\.sync": "bar.sync",
    r"barrier\.sync(\.cnt)?": "barrier.sync",
    r"barrier\.cta\.(sync|arrive)(\.aligned)?\.(all|count)": r"barrier.\1\2",
    r"barrier\.cta\.red\.popc(\.aligned)?\.(all|count)": r"barrier.red.popc\1.u32",
    r"barrier\.cta\.red\.(and|or)(\.aligned)?\.(all|count)": r"barrier.red.\1\2.pred",
    r"bar\.warp\.sync": "bar.warp.sync",
    r"shfl(\.sync)?\.(up|down|bfly|idx)\.[if]32(p?)": _shuffle,
    r"vote\.(all|any|uni)": r"vote.\1.pred",
    r"vote\.ballot": "vote.ballot.b32",
    r"vote\.(all|any|uni)\.sync": r"vote.sync.\1.pred $0, $2, $1;",
    r"vote\.ballot\.sync": "vote.sync.ballot.b32 $0, $2, $1;",
    r"match\.any\.sync\.i(32|64)": r"match.any.sync.b\1 $0, $2, $1;",
    r"match\.all\.sync\.i(32|64)p": r"match.all.sync.b\1 $0|$1, $3, $2;",
    r"redux\.sync\.([uf]?)(add|min|max|and|or|xor)((?:\.abs)?(?:\.NaN)?)": _redux,
    r"activemask": "activemask.b32",
    r"elect\.sync": "elect.sync",
    r"exit": "exit;",
    r"membar\.\w+|fence\.sc\.cluster|fence\.proxy\.(alias|async|async\.global)": r"\g<0>;",
    r"cp\.async\.(commit|wait)\.(group|all)": lambda m, use: (
        f"cp.async.{m[1]}_{m[2]} {' '.join(map(str, use.constants))};"
    ),
    r"griddepcontrol\.wait": r"\g<0>;",
    r"griddepcontrol\.launch\.dependents": "griddepcontrol.launch_dependents;",
    _WITHOUT_EFFECT: ";",
}


def intrinsic_text(name: str, use: Use) -> str | None:
    """The PTX for a call of the intrinsic with this whole name; None if it has none here."""
    short_name = name.removeprefix("llvm.nvvm.")
    for pattern, translation in _TRANSLATIONS.items():
        if match := re.fullmatch(pattern, short_name):
            if not isinstance(translation, str):
                return translation(match, use)
            text = match.expand(translation)
            return text if text.endswith(";") else _all(text, use)
    return None
