"""`prove` on pairs and on rules, through the API and the command line."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import samebits
from samebits.cli.main import main
from samebits.formats import F16, FloatClass
from samebits.ops import ir
from samebits.rewrite.conditions import Never, never_nan
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.targets import find_target
from samebits.verify.rule_proofs import prove_rule
from samebits.verify.search import Effort, Search
from samebits.verify.verdicts import Licensed, Proved, Refuted, Unknown, Unsupported

CASES = Path(__file__).parent.parent / "data" / "cases"
FLUSHING = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'


def pair(type, source, target, attributes=""):
    """Two functions of %a, %b and %c. Each returns its %r; `;` separates instructions."""

    def define(name, body):
        lines = "\n  ".join(part.strip() for part in body.replace("T", type).split(";"))
        header = f"define {type} @{name}({type} %a, {type} %b, {type} %c) {attributes}"
        return f"{header} {{\n  {lines}\n  ret {type} %r\n}}\n"

    text = define("src", source) + define("tgt", target)
    calls = dict.fromkeys(re.findall(r"call (?:\w+ )*?(\w+ @[\w.]+)\((.*)\)", text))
    return text + "".join(
        dict.fromkeys(
            f"declare {head}({', '.join(re.findall(r'(?:^|, )([a-z0-9]+)', rest))})\n"
            for head, rest in calls
        )
    )


def verdict_on(*parts, **options):
    return samebits.prove(pair(*parts), **options).verdict


@pytest.mark.parametrize("name", ["fold-amd-med3-inf", "fold-amd-mul-legacy", "fold-nvvm-round"])
def test_llvms_wrong_folds_are_refuted(name):
    before, after = ((CASES / name / file).read_text() for file in ("input.ll", "wrong.ll"))
    declared = {
        line for line in before.splitlines() if line.startswith("declare") and line not in after
    }
    source = before[: before.index("}") + 2].replace("@f(", "@src(")
    text = after.replace("@f(", "@tgt(") + source + "\n".join(declared)
    assert isinstance(samebits.prove(text).verdict, Refuted)
    same = source + before.replace("@f(", "@tgt(")
    assert isinstance(samebits.prove(same).verdict, Proved)


@pytest.mark.parametrize(
    ("flags", "verdict"), [("nnan nsz", Proved), ("nsz", Refuted), ("nnan", Refuted)]
)
@pytest.mark.parametrize(("type", "suffix"), [("half", "f16"), ("bfloat", "bf16")])
def test_fma_relu_needs_both_flags(type, suffix, flags, verdict):
    source = f"%t = call T @llvm.fma.{suffix}(T %a, T %b, T %c);"
    source += f"%r = call {flags} T @llvm.maxnum.{suffix}(T %t, T 0.0)"
    target = f"%r = call T @llvm.nvvm.fma.rn.relu.{suffix}(T %a, T %b, T %c)"
    assert isinstance(verdict_on(type, source, target, target="sm_80"), verdict)


@pytest.mark.parametrize(
    ("type", "intrinsic", "generic"),
    [
        ("float", "fabs.ftz.f", "fabs.f32"),
        ("float", "fabs.f", "fabs.f32"),
        ("float", "round.f", "round.f32"),
        ("float", "round.ftz.f", "round.f32"),
        ("double", "round.d", "round.f64"),
    ],
)
def test_nvvm_folds_that_change_bits_are_refuted(type, intrinsic, generic):
    calls = (f"%r = call T @llvm.{name}(T %a)" for name in (f"nvvm.{intrinsic}", generic))
    assert isinstance(
        verdict_on(type, *calls, FLUSHING * ("ftz" in intrinsic), target="sm_80"), Refuted
    )


_MUL_ADD = (
    "%p = call T @llvm.nvvm.mul.rn.S(T %a, T %b); %r = call T @llvm.nvvm.add.rn.S(T %p, T %c)"
)


@pytest.mark.parametrize(
    ("source", "target", "freedom", "suffix"),
    [
        *(
            (_MUL_ADD, "%p = fmul F T %a, %b; %r = fadd F T %p, %c", "contract", s)
            for s in ("f", "ftz.f", "d")
        ),
        *(
            (source, target, "afn", suffix)
            for suffix in ("f", "ftz.f")
            for source, target in (
                ("%r = call T @llvm.nvvm.sqrt.rn.S(T %a)", "%r = call F T @llvm.sqrt.f32(T %a)"),
                ("%r = call T @llvm.nvvm.div.rn.S(T %a, T %b)", "%r = fdiv F T %a, %b"),
                ("%r = call T @llvm.nvvm.rcp.rn.S(T %a)", "%r = fdiv F T 1.0, %a"),
            )
        ),
    ],
)
def test_nvvm_folds_are_refuted_once_llvm_may_fuse_or_approximate(source, target, freedom, suffix):
    def under(flag):
        type, mode = "double" if suffix == "d" else "float", FLUSHING * ("ftz" in suffix)
        return verdict_on(
            type, source.replace("S", suffix), target.replace("F", flag), mode, target="sm_80"
        )

    assert isinstance(under(freedom), Refuted)


@pytest.mark.parametrize(
    ("source", "target", "flag"),
    [
        (
            "%p = fmul F T %a, %b; %r = fadd F T %p, %c",
            "%r = call T @llvm.fma.f32(T %a, T %b, T %c)",
            "contract",
        ),
        (
            "%p = fadd F T %a, %b; %r = fadd F T %p, %c",
            "%p = fadd F T %b, %c; %r = fadd F T %a, %p",
            "reassoc",
        ),
        ("%r = call F T @llvm.sqrt.f32(T %a)", "%r = call T @llvm.nvvm.sqrt.approx.f(T %a)", "afn"),
    ],
)
def test_what_only_a_flag_permits_is_licensed(source, target, flag):
    def under(flag, target=target):
        return verdict_on(
            "float", source.replace("F", flag), target.replace("F", flag), target="sm_80"
        )

    assert isinstance(under(flag), Licensed) and under(flag).flags == (flag,)
    assert isinstance(under(""), Refuted)
    assert isinstance(under(flag, source), Proved)
    assert isinstance(under(flag, "%r = fmul T %a, %c"), Refuted)


def test_a_licence_does_not_cover_a_new_nnan():
    source = "%p = fadd reassoc T %a, %b; %r = fadd reassoc T %p, %c"
    assert isinstance(
        verdict_on("half", source, source.replace("reassoc", "reassoc nnan")), Refuted
    )


def test_a_counterexample_is_small_and_shows_both_sides_steps():
    verdict = verdict_on("half", "%n = fsub T %a, %b; %r = fneg T %n", "%r = fsub T %b, %a")
    example = verdict.counterexample
    assert [value.bits for value in example.inputs] == [0, 0, 0]
    assert [(step.name, step.bits) for step in example.source_steps] == [("%n", 0), ("%r", 0x8000)]
    assert "%r = 0x0000 (0.0)" in str(verdict).partition("target:")[2]


def test_poison_is_not_refined_by_more_poison():
    plain, flagged = "%r = fadd T %a, %b", "%r = fadd nnan T %a, %b"
    assert isinstance(verdict_on("double", flagged, plain), Proved)
    assert "poison" in verdict_on("double", plain, flagged).reason


def test_a_proof_lists_its_assumptions():
    target = "%w = fpext T %a to float; %q = call float @llvm.nvvm.rcp.approx.ftz.f(float %w);"
    target += "%r = fptrunc float %q to T"
    verdict = verdict_on("half", "%r = fdiv T 1.0, %a", target, target="sm_90")
    assert any("approximate rcp of f32" in assumption for assumption in verdict.assumptions)


def test_what_is_not_modelled_is_unsupported_with_its_line():
    verdict = verdict_on("float", "%r = fadd T %a, %b", "%r = call T @mystery(T %a)")
    assert isinstance(verdict, Unsupported) and verdict.line == 6


def rule_verdict(build):
    instances = list(rule(Phase.SIMPLIFY, formats=(F16,))(build).instances(find_target("sm_90")))
    return prove_rule(instances, Search(Effort.PROOF))


def test_a_rule_needs_its_conditions_and_no_others():
    def self_minimum(x):
        return Rewrite(ir.select(ir.fcmp["oeq"](x, x), x, ir.fneg(x)), x, needs=(never_nan(x),))

    def unconditional(x):
        return self_minimum(x).replace(needs=())

    def overcautious(x):
        return Rewrite(ir.fneg(ir.fneg(x)), x, needs=(never_nan(x),))

    def unmatchable(x):
        return Rewrite(ir.fneg(x), x, needs=(Never(x, FloatClass.ALL),))

    assert isinstance(rule_verdict(self_minimum), Proved)
    assert isinstance(rule_verdict(unconditional), Refuted)
    assert "without the condition" in rule_verdict(overcautious).reason
    assert "no input meets" in rule_verdict(unmatchable).reason


RIGHT = pair("half", "%r = fmul T %a, 2.0", "%r = fadd T %a, %a")
WRONG = pair("half", "%r = fadd T %a, 0.0", "%r = fmul T %a, 1.0")
# Right, but only a sweep of 2^48 inputs could show it.
ENDLESS = pair(
    "half",
    "%r = call T @llvm.fma.f16(T %a, T %b, T %c)",
    "%x = fpext T %a to double; %y = fpext T %b to double; %z = fpext T %c to double;"
    "%t = call double @llvm.fma.f64(double %x, double %y, double %z); %r = fptrunc double %t to T",
)


@pytest.mark.parametrize(
    ("text", "options", "word", "status"),
    [
        (RIGHT, [], "proved", 0),
        ("\ufeff" + WRONG.replace("\n", "\r\n"), [], "refuted", 1),
        (ENDLESS, ["--timeout", "0.3"], "unknown", 3),
        (ENDLESS, ["--timeout", "0.3", "--sweep-bits", "48"], "unknown", 3),
    ],
    ids=["right", "wrong", "solver out of time", "sweep out of time"],
)
def test_the_command_prints_json_and_sets_its_status(tmp_path, capsys, text, options, word, status):
    (file := tmp_path / "pair.ll").write_bytes(text.encode())
    assert main(["prove", str(file), "--json", *options]) == status
    printed = capsys.readouterr()
    assert json.loads(printed.out)["verdict"] == word
    assert printed.err == ""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fma_rellu"], "did you mean fma_relu"),
        (["fma_relu", "--target", "gfx942"], "for gfx942"),
        (["absent.ll"], "absent.ll: cannot read it"),
        (["half.ll"], "must define both @src and @tgt"),
        (["broken.ll"], "broken.ll:2:"),
        (["--timeout", "-1"], "positive number"),
    ],
)
def test_bad_input_is_explained(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    Path("half.ll").write_text(RIGHT.replace("@tgt", "@other"))
    Path("broken.ll").write_text(RIGHT.replace("fmul", "fmull"))
    assert main(["prove", *words]) == 2
    assert message in capsys.readouterr().err


def test_a_rule_is_proved_by_name(capsys):
    assert main(["prove", "packed_cvt_r*", "--target", "sm_80"]) == 0
    assert capsys.readouterr().out.startswith("packed_cvt_relu: proved by")


@pytest.mark.parametrize("options", [[], ["--sweep-bits", "48"]], ids=["solver", "sweep"])
def test_ctrl_c_stops_cleanly(tmp_path, options):
    (tmp_path / "right.ll").write_text(RIGHT)
    (tmp_path / "endless.ll").write_text(ENDLESS)
    command = [sys.executable, "-m", "samebits", "prove", "right.ll", "endless.ll", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes, **restore) as process:
        assert "proved" in process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.7)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == ""
    assert process.returncode == 130


def test_a_dask_cluster_runs_the_shards():
    distributed = pytest.importorskip("distributed")
    text = pair(
        "half",
        "%r = fdiv T %a, 5.0",
        "%w = fpext T %a to float; %q = fmul float %w, 0x3FC99999A0000000;"
        "%r = fptrunc float %q to T",
    )
    local = {"processes": False, "n_workers": 1, "dashboard_address": None, "protocol": "inproc"}
    with distributed.Client(**local) as client, distributed.get_task_stream(client) as stream:
        verdict = samebits.prove(text, executor=client.get_executor(), sweep_bits=17).verdict
    assert verdict.method == "a sweep of 2^16 inputs"
    assert stream.data


def test_differing_denormal_modes_are_no_proof():
    text = pair("float", "%r = fneg T %a", "%r = fneg T %a")
    assert isinstance(samebits.prove(text.replace(") ", f") {FLUSHING} ", 1)).verdict, Unknown)


@pytest.mark.parametrize(
    ("mode", "verdict"), [("upward", Proved), ("downward", Refuted), ("dynamic", Refuted)]
)
def test_the_rounding_mode_is_an_input_of_constrained_intrinsics(mode, verdict):
    modes = f'metadata !"round.{mode}", metadata !"fpexcept.ignore"'
    source = f"%r = call T @llvm.experimental.constrained.fsub.f32(T %a, T 0.0, {modes})"
    assert isinstance(verdict_on("float", source, "%r = bitcast T %a to T"), verdict)


def test_many_rules_are_proved_in_processes(monkeypatch):
    monkeypatch.setattr("samebits.api.prove._FEW_RULES", 1)
    names = ("packed_cvt_relu", "nvvm_sqrt")
    assert samebits.prove(*names, processes=2) == samebits.prove(*names)


def test_a_licence_does_not_cover_another_function_of_negative_numbers():
    target = "%m = call T @llvm.fabs.f32(T %b); %r = fdiv T %a, %m"
    assert isinstance(verdict_on("float", "%r = fdiv afn T %a, %b", target), Refuted)


@pytest.mark.parametrize("type", ["half", "bfloat", "float"])
def test_reassociation_may_undo_a_cancellation(type):
    source = "%s = fadd reassoc nsz T %a, %b; %r = fsub reassoc nsz T %s, %a"
    assert isinstance(verdict_on(type, source, "%r = bitcast T %b to T"), Licensed)


@pytest.mark.parametrize(("predicate", "verdict"), [("oeq", Proved), ("olt", Unknown)])
def test_a_precondition_that_nothing_meets_proves_nothing(predicate, verdict):
    source = f"%k = fcmp {predicate} T %a, %a; call void @llvm.assume(i1 %k); %r = fneg T %a"
    assert isinstance(verdict_on("half", source, "%r = fsub T -0.0, %a"), verdict)


@pytest.mark.parametrize(("attribute", "expected"), [("", Refuted), ("noalias", Proved)])
def test_pointers_may_be_equal_unless_one_is_noalias(attribute, expected):
    def version(name, result):
        return f"""define float @{name}(ptr %p, ptr {attribute} %q, float %a) {{
          store float %a, ptr %p
          store float 1.0, ptr %q
          %loaded = load float, ptr %p
          ret float {result}
        }}
        """

    verdict = samebits.prove(version("src", "%loaded") + version("tgt", "%a")).verdict
    assert isinstance(verdict, expected)
