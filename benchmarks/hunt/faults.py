"""Each fault of LLVM 22 that we repair, as a small function.

`python -m benchmarks.hunt.faults` prints the table of docs/llvm-faults.md.
"""

# ruff: noqa: E501

import re
from functools import partial
from typing import NamedTuple

import samebits
from benchmarks.hunt.compilers import compile_all, through_llc, through_us
from benchmarks.hunt.programs import MODES, Program
from samebits.verify.verdicts import Refuted, Verdict

_TYPE = r"(?:<\d+ x \w+>|half|bfloat|float|double|i\d+)"


class Fault(NamedTuple):
    rules: str
    """Those that mend this function, by name."""
    target: str
    signature: str
    body: str
    """Instructions with `;` between them. `%r` is the result."""
    mode: str = "ieee"
    flaw: str = "refuted"
    """What becomes of plain LLVM's code: a verdict, or "refused"."""

    @property
    def program(self) -> Program:
        result, parameters = self.signature.removesuffix(")").split("(")
        named = (
            f"{type} %{name}" for type, name in zip(parameters.split(", "), "abc", strict=False)
        )
        body = "".join(f"  {line}\n" for line in (*self.body.split("; "), f"ret {result} %r"))
        text = f"define {result} @f({', '.join(named)}) {MODES[self.mode]} {{\n{body}}}\n"
        return Program(self.rules, self.target, self.mode, text)


def _call(
    rules: str, target: str, signature: str, name: str, mode: str = "ieee", flaw: str = "refuted"
) -> Fault:
    """One intrinsic on all parameters. What follows a space in `name` is one more argument."""
    result, parameters = signature.removesuffix(")").split("(")
    intrinsic, *last = name.split(" ", 1)
    named = (f"{type} %{name}" for type, name in zip(parameters.split(", "), "abc", strict=False))
    body = f"%r = call {result} @llvm.{intrinsic}({', '.join((*named, *last))})"
    return Fault(rules, target, signature, body, mode, flaw)


def _abort(rules: str, target: str, signature: str, name: str) -> Fault:
    return _call(rules, target, signature, name, flaw="refused")


_H, _B, _F, _D = "half(half)", "bfloat(bfloat)", "float(float)", "double(double)"
_HH, _BB, _FF, _DD = (
    "half(half, half)",
    "bfloat(bfloat, bfloat)",
    "float(float, float)",
    "double(double, double)",
)
_BBB = "bfloat(bfloat, bfloat, bfloat)"
_UPWARD = 'fptrunc.round metadata !"round.upward"'
_TO_HALF = "%r = fptrunc float %m to half"
_F32 = "flush-f32"

FAULTS = (
    # Signs and selects
    Fault("sign_by_bits", "sm_80", _F, "%r = fneg float %a"),
    Fault("sign_by_bits", "sm_80", _F, "%r = fneg nnan float %a", _F32),
    Fault(
        "mask_as_sign_change",
        "sm_80",
        _FF,
        "%c = fcmp uno float %a, %b; %i = bitcast float %a to i32; %j = xor i32 %i, -2147483648; %n = bitcast i32 %j to float; %r = select i1 %c, float %n, float 0.5",
    ),
    Fault(
        "mask_stays_a_mask",
        "sm_80",
        _FF,
        "%c = fcmp uno float %a, %b; %i = bitcast float %a to i32; %j = xor i32 %i, -2147483648; %k = or i32 %j, 0; %n = bitcast i32 %k to float; %r = select i1 %c, float %n, float 0.5",
    ),
    Fault(
        "packed_mask_stays_a_mask",
        "gfx942",
        "<2 x float>(<2 x float>)",
        "%i = bitcast <2 x float> %a to <2 x i32>; %j = or <2 x i32> %i, splat (i32 -2147483648); %r = bitcast <2 x i32> %j to <2 x float>",
    ),
    Fault("negate_f32_by_lanes", "gfx942", "<2 x float>(<2 x float>)", "%r = fneg <2 x float> %a"),
    Fault(
        "selected_words_by_lanes",
        "gfx1100",
        "<2 x float>(<2 x i32>, <2 x i32>)",
        "%c = icmp eq <2 x i32> %b, splat (i32 5); %s = select <2 x i1> %c, <2 x i32> %a, <2 x i32> %b; %x = bitcast <2 x i32> %s to <2 x float>; %r = fneg <2 x float> %x",
    ),
    Fault(
        "sign_of_f64",
        "gfx942",
        "<2 x half>(<2 x half>, <2 x double>)",
        "%t = fptrunc <2 x double> %b to <2 x half>; %r = call <2 x half> @llvm.copysign(<2 x half> %a, <2 x half> %t)",
    ),
    Fault(
        "sum_is_not_multiplied_out",
        "gfx90a",
        _FF,
        "%s = fadd ninf float %a, 1.0; %r = fmul float %s, %b",
        _F32,
    ),
    Fault(
        "extremum_flushes_its_result",
        "gfx803",
        "float(float, float, float)",
        "%m = call float @llvm.maximum(float %a, float %b); %r = call float @llvm.minnum(float %m, float %c)",
        "flush-outputs",
    ),
    Fault(
        "root_forgets_nsz",
        "sm_80",
        _F,
        "%s = call nnan nsz float @llvm.sqrt(float %a); %r = call float @llvm.fabs(float %s)",
    ),
    Fault(
        "nan_has_one_sign",
        "sm_90",
        "float(double, ptr)",
        "%t = fptrunc double %a to float; store float %t, ptr %b; %r = call float @llvm.copysign(float 0.5, float %t)",
    ),
    Fault(
        "negated_nan_is_the_same_nan",
        "gfx1030",
        "double(float, ptr)",
        "%n = fneg float %a; %w = fpext float %n to double; store double %w, ptr %b; %r = fneg double %w",
    ),
    Fault(
        "extremum_has_any_nan",
        "gfx942",
        "float(float)",
        "%s = call float @llvm.fabs(float %a); %m = call float @llvm.minimum(float %s, float 2.0); %t = call float @llvm.fabs(float %m); %r = fneg float %t",
    ),
    Fault(
        "canonical_half_is_hidden",
        "gfx1100",
        "half(half inreg, half inreg)",
        "%s = fadd half %a, %b; %c = call half @llvm.canonicalize(half %s); %r = call half @llvm.copysign(half %c, half %b)",
    ),
    Fault(
        "sign_is_set_after_widening",
        "gfx700",
        "float(i16)",
        "%x = bitcast i16 %a to half; %w = fpext half %x to float; %m = call float @llvm.fabs(float %w); %r = fneg float %m",
    ),
    Fault(
        "select_is_no_extremum",
        "sm_80",
        _F,
        "%c = fcmp olt float %a, 0.0; %r = select i1 %c, float %a, float 0.0",
    ),
    Fault(
        "select_by_bits",
        "sm_80",
        _FF,
        "%c = fcmp nnan olt float %a, %b; %r = select nnan i1 %c, float %a, float %b",
    ),
    Fault(
        "extremum_forgets_nnan",
        "sm_75",
        "<2 x bfloat>(<2 x bfloat>, <2 x bfloat>)",
        "%r = call nnan <2 x bfloat> @llvm.maxnum(<2 x bfloat> %a, <2 x bfloat> %b)",
    ),
    Fault(
        "minus_zero_lane_is_hidden",
        "gfx942",
        "<2 x half>(<2 x half>)",
        "%r = insertelement <2 x half> %a, half -0.0, i32 1",
    ),
    Fault(
        "select_keeps_its_constant",
        "gfx942",
        _FF,
        "%c = fcmp one float %a, 3.0; %r = select i1 %c, float %b, float 3.0",
    ),
    # AMD's folds
    Fault(
        "zero_minus_is_no_negation",
        "gfx90a",
        _FF,
        "%n = fsub float 0.0, %a; %r = fmul float %n, %b",
    ),
    Fault(
        "sum_with_zero_stays",
        "gfx942",
        _F,
        "%s = call float @llvm.fma(float %a, float %a, float 0xB810000000000000); %r = fadd float %s, 0.0",
        _F32,
    ),
    Fault(
        "extremum_is_no_clamp",
        "gfx90a",
        _FF,
        "%s = fadd float %a, %b; %n = fneg float %s; %m = call float @llvm.maxnum(float %s, float %n); %l = call float @llvm.maxnum(float %m, float 0.0); %r = call float @llvm.minnum(float %l, float 1.0)",
    ),
    Fault(
        "median_keeps_its_signs",
        "gfx90a",
        "float(float, float, float)",
        "%m = call float @llvm.amdgcn.fmed3.f32(float %a, float %b, float %c); %r = fneg float %m",
    ),
    Fault(
        "fraction_of_infinity",
        "gfx90a",
        _F,
        "%l = call float @llvm.floor(float %a); %s = fsub float %a, %l; %m = call float @llvm.minnum(float %s, float 0x3FEFFFFFE0000000); %n = fcmp uno float %a, 0.0; %r = select i1 %n, float %a, float %m",
    ),
    Fault(
        "product_adds_minus_zero",
        "gfx90a",
        "half(float, float)",
        f"%m = fmul float %a, %b; {_TO_HALF}",
    ),
    Fault(
        "narrowing_adds_minus_zero",
        "gfx90a",
        "half(float)",
        f"%m = fdiv float %a, 4.0; {_TO_HALF}",
    ),
    Fault(
        "mad_mix_adds_minus_zero",
        "gfx900",
        "half(float, float)",
        f"%m = fmul float %a, %b; {_TO_HALF}",
        _F32,
    ),
    Fault(
        "quiet_before_extremum",
        "gfx942",
        "float(float, float, float)",
        "%m = call float @llvm.maximumnum(float %a, float %b); %r = call float @llvm.maximumnum(float %m, float %c)",
    ),
    Fault(
        "inner_extremum_first",
        "gfx942",
        "float(float, float, float)",
        "%m = call float @llvm.minnum(float %a, float %c); %r = call float @llvm.minnum(float %b, float %m)",
    ),
    Fault(
        "compares_stay_apart",
        "gfx1030",
        _FF,
        "%c = fcmp olt float %a, -1.0; %d = fcmp ogt float %b, %a; %e = or i1 %c, %d; %r = select i1 %e, float %b, float %a",
        "flush-outputs",
    ),
    Fault(
        "widened_bf16_may_signal",
        "gfx942",
        "float(bfloat)",
        "%w = fpext bfloat %a to float; %r = call float @llvm.maximumnum(float %w, float 0.0)",
        "dynamic",
    ),
    Fault(
        "exp2_keeps_its_scaling",
        "gfx942",
        "float(half)",
        "%w = fpext half %a to float; %r = call float @llvm.exp2(float %w)",
    ),
    _call("exponential_gives_plain_nan", "gfx803", _F, "exp10"),
    # Roundings and conversions
    _call("fma_rounded_to_odd", "sm_75", _BBB, "fma"),
    _call("bf16_fma_in_f64", "gfx942", _BBB, "fma", _F32),
    Fault(
        "f16_fma_in_f64",
        "gfx700",
        "i16(i16, i16, i16)",
        "%x = bitcast i16 %a to half; %y = bitcast i16 %b to half; %z = bitcast i16 %c to half; %t = call half @llvm.fma(half %x, half %y, half %z); %r = bitcast half %t to i16",
    ),
    Fault(
        "round_each_f16_step",
        "gfx700",
        "float(i16)",
        "%x = bitcast i16 %a to half; %t = fadd half %x, 1024.0; %r = fpext half %t to float",
    ),
    Fault(
        "round_each_step_from_f64",
        "gfx700",
        "i16(i16)",
        "%x = bitcast i16 %a to bfloat; %t = fadd bfloat %x, 1.0; %r = bitcast bfloat %t to i16",
        "flush-not-f32",
    ),
    Fault(
        "round_to_bf16_by_bits",
        "gfx700",
        "i16(double)",
        "%t = fptrunc double %a to bfloat; %r = bitcast bfloat %t to i16",
    ),
    Fault(
        "round_converted_integer",
        "gfx700",
        "i16(i32)",
        "%t = sitofp i32 %a to bfloat; %r = bitcast bfloat %t to i16",
    ),
    Fault(
        "round_scaled_number",
        "gfx700",
        "i16(i16, i32)",
        "%x = bitcast i16 %a to bfloat; %t = call bfloat @llvm.ldexp(bfloat %x, i32 %b); %r = bitcast bfloat %t to i16",
    ),
    Fault(
        "sign_in_a_word",
        "gfx700",
        "i16(i16, i16)",
        "%x = bitcast i16 %a to half; %y = bitcast i16 %b to half; %t = call half @llvm.copysign(half %x, half %y); %r = bitcast half %t to i16",
    ),
    Fault(
        "signed_i128_by_size i128_to_bf16_once",
        "gfx942",
        "bfloat(i128)",
        "%r = sitofp i128 %a to bfloat",
    ),
    Fault("integer_to_bf16_once", "sm_80", "bfloat(i32)", "%r = sitofp i32 %a to bfloat"),
    Fault(
        "to_bit_by_comparing",
        "sm_80",
        "i32(float)",
        "%t = fptoui float %a to i1; %r = zext i1 %t to i32",
    ),
    Fault(
        "signed_bit_by_selecting",
        "sm_90",
        "bfloat(i32)",
        "%t = trunc i32 %a to i1; %r = sitofp i1 %t to bfloat",
    ),
    Fault(
        "byte_lane_through_word",
        "gfx942",
        "<4 x i8>(<4 x float>)",
        "%r = fptoui <4 x float> %a to <4 x i8>",
    ),
    _call("narrow_by_bits", "gfx942", "float(double)", _UPWARD),
    _call("exp2_with_subnormal_results", "sm_90", _B, "exp2", "flush-inputs"),
    _call("ldexp_f16_in_f32", "sm_80", "half(half, i32)", "ldexp"),
    Fault("frem_exactly frem_by_long_division", "sm_80", _FF, "%r = frem float %a, %b"),
    _call("powi_exactly powi_by_squaring", "gfx942", "float(float, i32)", "powi"),
    # Denormal modes
    Fault("instruction_without_ftz", "sm_80", _HH, "%r = fadd half %a, %b", _F32),
    Fault("instruction_without_ftz", "sm_80", _FF, "%r = fmul float %a, %b", "flush-outputs"),
    Fault(
        "pair_without_ftz",
        "sm_80",
        "<2 x half>(<2 x half>, <2 x half>)",
        "%r = fmul <2 x half> %a, %b",
        _F32,
    ),
    _call("f16_maximum_in_f32", "sm_75", _HH, "maximum", _F32),
    _call("maximum_without_ftz", "sm_80", _HH, "maximum", _F32),
    Fault(
        "bf16_without_ftz nearest_bf16_in_hardware",
        "sm_80",
        _B,
        "%r = call bfloat @llvm.ceil(bfloat %a)",
        _F32,
    ),
    Fault("bf16_by_its_fma", "sm_80", _BB, "%r = fadd bfloat %a, %b", _F32),
    Fault(
        "bf16_by_its_fma",
        "sm_80",
        _BB,
        "%r = call bfloat @llvm.fma(bfloat %a, bfloat 1.0, bfloat %b)",
        _F32,
    ),
    Fault("widen_without_ftz", "sm_80", "double(bfloat)", "%r = fpext bfloat %a to double", _F32),
    Fault(
        "bf16_in_f64 widen_bf16_past_f32 narrow_to_bf16_past_f32",
        "gfx942",
        _BB,
        "%r = fadd bfloat %a, %b",
        _F32,
    ),
    _call("exponent_in_f64", "gfx942", "bfloat(bfloat, i32)", "ldexp", _F32),
    _call("bf16_exponential_by_squaring", "gfx942", _B, "exp2", _F32),
    _call("bf16_logarithm_by_scaling", "gfx942", _B, "log2", _F32),
    Fault(
        "class_by_bits",
        "sm_80",
        "i32(half)",
        "%t = call i1 @llvm.is.fpclass(half %a, i32 96); %r = zext i1 %t to i32",
        _F32,
    ),
    Fault("flush_operands canonicalize_by_bits", "sm_80", _DD, "%r = fmul double %a, %b", "flush"),
    Fault("flush_operands", "gfx942", _F, "%r = fmul float %a, 1.0", _F32),
    Fault(
        "flush_before_converting", "sm_80", "bfloat(float)", "%r = fptrunc float %a to bfloat", _F32
    ),
    Fault("scale_extreme_division", "gfx942", _DD, "%r = fdiv double %a, %b", "flush"),
    Fault("frem_of_flushed_f64", "gfx942", _DD, "%r = frem double %a, %b", "flush-inputs"),
    _call("exponential_out_of_line", "gfx942", _F, "exp2", "flush-inputs"),
    Fault(
        "result_is_packed_as_bits",
        "gfx1201",
        "<2 x half>(<2 x float>)",
        "%r = fptrunc <2 x float> %a to <2 x half>",
        "flush-inputs",
    ),
    Fault("divide_in_f64", "gfx942", _FF, "%r = fdiv float %a, %b", "flush-inputs"),
    Fault(
        "frem_in_odd_modes", "gfx942", _FF, "%r = frem float %a, %b", "positive-zero", "unsupported"
    ),
    # Aborts
    _abort("lround_by_rounding", "sm_80", "i32(float)", "lround"),
    Fault(
        "from_i128_by_scaling",
        "sm_80",
        "float(i128)",
        "%r = sitofp i128 %a to float",
        flaw="refused",
    ),
    Fault(
        "to_i128_by_saturating",
        "sm_80",
        "i128(float)",
        "%r = fptosi float %a to i128",
        flaw="refused",
    ),
    _abort("saturate_to_i128", "gfx942", "i128(float)", "fptosi.sat"),
    Fault(
        "idle_fence",
        "gfx942",
        "float(float inreg)",
        "%s = fadd float %a, 1.0; %r = call float @llvm.arithmetic.fence(float %s)",
        flaw="refused",
    ),
    Fault(
        "fence_by_hiding",
        "gfx942",
        "float(float inreg)",
        "%s = fadd reassoc float %a, 1.0; %r = call float @llvm.arithmetic.fence(float %s)",
        flaw="refused",
    ),
    _abort("lround_of_bf16", "gfx942", "i32(bfloat)", "lround"),
    Fault(
        "modf_by_truncating",
        "sm_80",
        _F,
        "%t = call { float, float } @llvm.modf(float %a); %r = extractvalue { float, float } %t, 0",
        flaw="refused",
    ),
    _abort("ldexp_by_i32", "gfx942", "float(float, i64)", "ldexp"),
    Fault(
        "sign_source_is_hidden",
        "gfx90a",
        "half(bfloat, float)",
        "%w = fpext bfloat %a to float; %s = call float @llvm.copysign(float %b, float %w); %r = fptrunc float %s to half",
        flaw="refused",
    ),
    Fault("frem_of_bf16", "gfx942", _BB, "%r = frem bfloat %a, %b", flaw="refused"),
    _abort(
        "narrow_to_nearest", "sm_80", "half(float)", 'fptrunc.round metadata !"round.tonearest"'
    ),
    _abort("narrow_by_cvt", "sm_80", "half(float)", _UPWARD),
    _abort("narrow_to_bf16_by_cvt", "sm_90", "bfloat(double)", _UPWARD),
    _abort("canonicalize_by_bits", "sm_90", _B, "canonicalize"),
    _abort("canonicalize_by_lanes", "sm_90", "<2 x half>(<2 x half>)", "canonicalize"),
    Fault(
        "compare_bf16_without_ftz",
        "sm_90",
        "i1(bfloat, bfloat)",
        "%r = fcmp olt bfloat %a, %b",
        _F32,
        "refused",
    ),
    Fault(
        "subnormal_bound_is_hidden",
        "gfx1100",
        "<3 x half>(<3 x half>)",
        "%r = call <3 x half> @llvm.minimumnum(<3 x half> splat (half 0xH0001), <3 x half> %a)",
        "dynamic",
        "refused",
    ),
    Fault(
        "bf16_extremum_without_nan",
        "gfx942",
        _BB,
        "%r = call nnan bfloat @llvm.minimum(bfloat %a, bfloat %b)",
        "dynamic",
        "refused",
    ),
    Fault(
        "fence_in_a_word",
        "gfx700",
        "i16(i16)",
        "%t = call half @llvm.arithmetic.fence(half 1.0); %r = bitcast half %t to i16",
        flaw="refused",
    ),
)


def verdict_on(fault: Fault, assembly: str) -> Verdict:
    """A rare fault needs more inputs than a quick check tries."""
    check = partial(samebits.check, fault.program.text, assembly, target=fault.target)
    quick = check(effort="quick").verdict
    return quick if quick.word == fault.flaw else check().verdict


def _row(fault: Fault) -> str:
    program = fault.program
    plain, ours = (
        next(compile_all({"f": program}, c, assembles=True)) for c in (through_llc, through_us)
    )
    cells = ["aborts or is refused", "", ""]
    if not plain.refusal:
        verdict = verdict_on(fault, plain.assembly)
        cells = [verdict.word, "", ""]
        if isinstance(verdict, Refuted) and (example := verdict.counterexample):
            lanes = [
                (a, b)
                for a, b in zip(example.source, example.target, strict=True)
                if a.bits is not None
            ]
            groups = ([b for _, b in lanes], [a for a, _ in lanes], example.inputs)
            cells = [" ".join(f"`{v.bits or 0:x}`" for v in group) for group in groups]
    code = re.sub(rf"call |@llvm\.|%|(?<=[(,] ){_TYPE} |(?<=\(){_TYPE} ", "", fault.body)
    cost = " → ".join(str(c.counts["f"].instructions) if c.counts else "-" for c in (plain, ours))
    rules = " ".join(f"`{name}`" for name in fault.rules.split())
    where = fault.target + f", {fault.mode}" * (fault.mode != "ieee")
    return f"| {rules} | {where} | `{code}` | {cells[2]} | {cells[0]} | {cells[1]} | {cost} |"


if __name__ == "__main__":
    print("| Rule | Shown on | Code | Input | LLVM | Right | Instructions |")
    print("|---|---|---|---|---|---|--:|")
    for each in FAULTS:
        print(_row(each), flush=True)
