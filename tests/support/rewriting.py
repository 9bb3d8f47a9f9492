"""Build small functions, and see what the rewriter makes of them."""

import samebits
from samebits.passes import Options, transform
from samebits.targets import find_target
from support.llvm_ir import function

SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
FLUSH_F32 = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
FLUSH_ALL = '"denormal-fp-math"="preserve-sign,preserve-sign"'


def shaped(element, lanes):
    return f"<{lanes} x {element}>" if lanes > 1 else element


def lanewise(body, element, lanes=1, *, arity=3, attributes="", result="T", inputs=None):
    """`@f` over one shape: `T` is the element's, `S` its mangling, `F` float's, `B` i1's."""
    words = {
        "$T": shaped(element, lanes),
        "$S": f"v{lanes}" * (lanes > 1) + SUFFIXES[element],
        "$F": shaped("float", lanes),
        "$W": f"v{lanes}" * (lanes > 1) + "f32",
        "$B": shaped("i1", lanes),
        "$I": shaped("i8", lanes),
    }
    text = function(f"${result}", [f"${t}" for t in inputs or "T" * arity], body, attributes)
    for word, meaning in words.items():
        text = text.replace(word, meaning)
    return text


def constant(element, lanes, value):
    return f"splat ({element} {value})" if lanes > 1 else str(value)


def rewritten(text, target, **options):
    return transform(text, find_target(target), Options(remarks=True, **options))


def fired(text, target, **options):
    return {remark.rule for remark in rewritten(text, target, **options).remarks if remark.fired}


def excuses(text, target, rule, **options):
    remarks = rewritten(text, target, **options).remarks
    return [remark.message for remark in remarks if remark.rule == rule and not remark.fired]


def assert_right(text, target, **options):
    """Our assembly gives the IR's bits on the checker's aimed inputs."""
    report = samebits.check(text, target=target, effort="quick", **options)
    assert report.exit_status == 0, f"{report}\n{text}"
