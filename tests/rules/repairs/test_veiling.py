"""What LLVM could trace back is hidden from it, and nothing else is."""

import pytest

import samebits
from benchmarks.hunt.compilers import through_llc, through_us
from samebits.passes import Options, transform
from samebits.targets import find_target

# LLVM takes 0 - x for -x on AMD. Each case makes %zero in its own way.
NEGATION = """\
%pair = type {{ i8, [2 x float] }}
@table = addrspace(4) constant [2 x float] [float 0.0, float 1.0]
declare float @same(float returned)
define float @f(float %a, float %b, i32 %n, ptr addrspace(1) %p, ptr addrspace(1) %q) {{
e:
  {}
  %m = fmul float %a, %b
  %d = fsub float %zero, %m
  %r = fmul float %d, %a
  ret float %r
}}
"""
P = "ptr addrspace(1)"
PUT, GET = f"store float 0.0, {P} %p", f"%zero = load float, {P} %p"
JOIN = (
    "br i1 %c, label %j, label %o; o:; br label %j; j:; %zero = phi float [ 0.0, %e ], [ %b, %o ]"
)
PICK = "%zero = select i1 %c, float 0.0, float %b"
UNDER = "br i1 %t, label %k, label %x; x:; ret float %a; k:"
LOOP = (
    "br label %l; l:; %zero = phi float [ 0.0, %e ], [ %a, %l ]; "
    "%i = phi i32 [ 0, %e ], [ %k, %l ]; %k = add i32 %i, 2; {}; br i1 %c, label %l, label %x; x:"
)
BITS = "%w = bitcast float %a to i32"

# Each is traced with the first of its two endings, and not with the second.
CASES = {
    "past another store": (
        f"{PUT}; %s = getelementptr i8, {P} %p, i32 4; store i8 1, {P} {{}}; {GET}",
        "%s",
        "%q",
    ),
    "past a barrier": (
        f"{PUT}; {{}}; {GET}",
        "br label %k; k:",
        "call void @llvm.amdgcn.s.barrier()",
    ),
    "another spelling": (
        f"%s = getelementptr %pair, {P} %p, i32 %n, i32 1, i32 1; store i32 0, {P} %s; "
        f"%t = getelementptr [3 x float], {P} %p, i32 %n, i32 {{}}; %zero = load float, {P} %t",
        "2",
        "1",
    ),
    "memset": (f"call void @llvm.memset({P} {{}}, i8 0, i64 8, i1 false); {GET}", "%p", "%q"),
    "table": (
        "%i = and i32 %n, {}; %s = getelementptr float, ptr addrspace(4) @table, i32 %i; "
        "%zero = load float, ptr addrspace(4) %s",
        "0",
        "1",
    ),
    "float branch": (
        f"%s = call float @llvm.fabs(float %a); %c = fcmp uge float %s, {{}}; {JOIN}",
        "-1.0",
        "1.0",
    ),
    "known bit": (f"%s = or i32 %n, 1; %c = icmp ne i32 %s, {{}}; {JOIN}", "123456", "123457"),
    "known range": (f"%s = urem i32 %n, 5; %c = icmp ult i32 %s, {{}}; {PICK}", "5", "4"),
    "implied": (f"%t = icmp sgt i32 %n, 5; {UNDER}; %c = icmp sgt i32 %n, {{}}; {PICK}", "5", "6"),
    "implied float": (
        f"%t = fcmp ogt float %a, 0.5; {UNDER}; %c = fcmp ogt float %a, {{}}; {PICK}",
        "0.25",
        "0.75",
    ),
    "tested integer": (
        f"%t = icmp {{}} i32 %n, 0; {UNDER}; %zero = sitofp i32 %n to float",
        "eq",
        "sge",
    ),
    "one round": (LOOP.format("%c = icmp eq i32 {}"), "%n, %n", "%k, 1000"),
    "bits": (f"{BITS}; %v = xor i32 %w, {{}}; %zero = bitcast i32 %v to float", "%w", "%n"),
    "one lane": (
        "%s = {}; %zero = call float @llvm.amdgcn.readfirstlane(float %s)",
        "bitcast i32 0 to float",
        "fneg float %a",
    ),
    "one lane of a phi": (
        "%c = icmp slt i32 %n, 7; br i1 %c, label %j, label %o; o:; br label %j; j:; "
        "%v = phi <3 x float> [ <float 0.0, float 1.0, float undef>, %e ], "
        "[ <float 0.0, float 2.0, float undef>, %o ]; "
        "%zero = extractelement <3 x float> %v, i32 {}",
        "0",
        "1",
    ),
    "result": ("%zero = call float {}(float 0.0)", "@same", "null"),
}


def _source(name, ending):
    body, *endings = CASES[name]
    return NEGATION.format(body.format(endings[ending]).replace("; ", "\n  "))


def _is_veiled(source, **options):
    done = transform(source, find_target("gfx942"), Options(remarks=True, **options))
    return any(remark.rule == "veil" for remark in done.remarks)


@pytest.mark.parametrize("name", CASES)
def test_a_value_is_hidden_only_if_it_can_be_traced(name):
    assert [_is_veiled(_source(name, ending)) for ending in (0, 1)] == [True, False]


@pytest.mark.parametrize("name", ["past another store", "another spelling", "float branch"])
def test_plain_llvm_errs_and_we_do_not(name, tool):
    tool("llc-22")
    source = _source(name, 0)
    ours, theirs = (
        samebits.check(source, compiler(source, "gfx942"), target="gfx942", effort="quick")
        for compiler in (through_us, through_llc)
    )
    assert (ours.exit_status, theirs.exit_status) == (0, 1)


def test_loads_are_traced_after_the_optimiser_too():
    assert _is_veiled(_source("past another store", 0), is_optimised=True)
    assert not _is_veiled(_source("past another store", 1), is_optimised=True)
