"""`check` holds assembly to the IR's fences and orderings, and our own output keeps them."""

import re

import pytest

import samebits
from benchmarks.hunt.compilers import through_llc
from support.kernels import assembly, kernel

G = "ptr addrspace(1)"
READ = f"%v = load i32, {G} %p\n%s = add i32 %f, %v\nstore i32 %s, {G} %r"
WRITE = f"store i32 %x, {G} %p\n"
BODIES = {
    "fence": f"{WRITE}fence SCOPE release\nstore atomic i32 1, {G} %q SCOPE monotonic, align 4",
    "release": f"{WRITE}store atomic i32 1, {G} %q SCOPE release, align 4",
    "acquire": f"%f = load atomic i32, {G} %q SCOPE acquire, align 4\n{READ}",
    "sequential": f"{WRITE}fence SCOPE seq_cst\n%f = load volatile i32, {G} %q\n{READ}",
    "rare": f"{WRITE}%c = icmp eq i32 %x, 918273\nbr i1 %c, label %a, label %b\n"
    f"a:\n%f = atomicrmw xchg {G} %q, i32 1 SCOPE acq_rel\nbr label %b\nb:",
    "float": "%a = bitcast i32 %x to float\n%s = fadd float %a, 1.0\n%i = bitcast float %s to i32\n"
    "%c = icmp eq i32 %i, 1234567890\nbr i1 %c, label %a.then, label %b\n"
    "a.then:\nfence SCOPE release\nbr label %b\nb:",
    "loop": f"{WRITE}%f = atomicrmw nand {G} %q, i32 %x SCOPE acq_rel",
    "exchange": f"{WRITE}%c = cmpxchg {G} %q, i32 0, i32 %x SCOPE seq_cst seq_cst",
}


def function(name, target):
    scope = 'syncscope("device")' if target.startswith("sm") else 'syncscope("agent")'
    body = BODIES[name].replace("SCOPE", scope)
    return f"define void @f({G} %p, {G} %q, {G} %r, i32 %x) {{\n{body}\nret void\n}}"


def check(ir, code, target, **launch):
    return samebits.check(ir, code, target=target, effort="quick", **launch).verdict


@pytest.mark.parametrize("target", ["sm_60", "sm_90", "gfx803", "gfx942", "gfx1030", "gfx1201"])
@pytest.mark.parametrize("name", BODIES)
def test_our_code_keeps_each_ordering(name, target):
    ir = function(name, target)
    assert check(ir, None, target).exit_status == 0


@pytest.mark.parametrize(
    ("name", "target", "old", "new", "lack"),
    [
        ("fence", "sm_90", r"fence.*", "", ".release.gpu"),
        ("fence", "sm_90", r"(fence\.\w+)\.gpu", r"\1.cta", ".release.gpu"),
        ("fence", "sm_90", r"st\.relaxed\.gpu", "st", ".relaxed.gpu"),
        ("fence", "gfx942", r"buffer_wbl2 sc1", "buffer_wbl2", "buffer_wbl2 sc1"),
        ("fence", "gfx1030", r"s_waitcnt_vscnt.*", "", "s_waitcnt_vscnt"),
        ("release", "sm_90", r"\.release", ".relaxed", ".release.gpu"),
        ("release", "gfx1201", r" scope:SCOPE_DEV", "", "SCOPE_DEV"),
        ("acquire", "sm_90", r"\.acquire", ".relaxed", ".acquire.gpu"),
        ("acquire", "gfx803", r" glc", "", "glc"),
        ("acquire", "gfx1030", r"buffer_gl1_inv", "", "buffer_gl1_inv"),
        ("sequential", "sm_90", r"fence\.sc", "fence.acq_rel", "fence.sc"),
        ("sequential", "gfx942", r" sc0 sc1", "", "sc0 sc1"),
        ("rare", "gfx942", r"buffer_inv.*", "", "buffer_inv"),
        ("fence", "sm_90", r"(?s)(st\.global[^;]*;)(.*st\.relaxed[^;]*;)", r"\2\1", "differ"),
    ],
)
def test_a_weakened_ordering_is_refuted(name, target, old, new, lack):
    ir = function(name, target)
    verdict = check(ir, re.sub(old, new, samebits.compile(ir, target=target).text), target)
    assert verdict.word == "refuted"
    assert lack in verdict.reason


@pytest.mark.parametrize(
    ("name", "target"), [("rare", "sm_90"), ("exchange", "sm_60"), ("loop", "gfx942")]
)
def test_plain_llvm_loses_an_ordering(name, target, tool):
    ir = function(name, target)
    tool("llc-22")
    assert "ordering" in check(ir, through_llc(ir, target), target).reason


@pytest.mark.parametrize(
    ("target", "dropped", "lack"),
    [
        ("gfx942", r"s_waitcnt lgkmcnt\(0\)(?=\s+s_barrier)", "lgkmcnt"),
        ("gfx1201", "s_barrier_signal -1", "not signalled"),
    ],
)
def test_a_barrier_needs_all_its_parts(target, dropped, lack):
    body = """
  %own = getelementptr [64 x i32], ptr addrspace(3) @cells, i32 0, i32 %i
  store i32 %i, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %v = load i32, ptr addrspace(3) @cells
  %to = getelementptr i32, G %out, i32 %i
  store i32 %v, G %to"""
    ir = kernel(target, body, "G %out") + "\n@cells = addrspace(3) global [64 x i32] undef"
    code = assembly(ir, target)
    assert check(ir, code, target, grid=1, block=64).word == "tested"
    assert lack in check(ir, re.sub(dropped, "", code), target, grid=1, block=64).reason


def test_a_wait_for_asynchronous_copies_must_be_kept():
    body = """
  call void @llvm.nvvm.cp.async.ca.shared.global.4(ptr addrspace(3) @cell, G %x)
  call void @llvm.nvvm.cp.async.commit.group()
  call void @llvm.nvvm.cp.async.wait.group(i32 0)
  %v = load i32, ptr addrspace(3) @cell
  store i32 %v, G %y"""
    ir = kernel("sm_90", body, before="@cell = addrspace(3) global i32 undef")
    code = assembly(ir, "sm_90")
    assert check(ir, code, "sm_90").word == "tested"
    assert "wait_group 0" in check(ir, re.sub(r"(wait_group\s+)0", r"\g<1>1", code), "sm_90").reason


@pytest.mark.parametrize("convention", ["", "ptx_kernel"])
def test_a_store_may_not_be_read_through_the_read_only_cache(convention):
    ir = f"""define {convention} void @f({G} %p, {G} %q, {G} %r, i32 %x) {{
      {WRITE} %v = load i32, {G} %q
      store i32 %v, {G} %r
      ret void
    }}"""
    code = assembly(ir, "sm_90")
    assert check(ir, code, "sm_90").exit_status == 0
    assert "not coherent" in check(ir, code.replace("ld.global", "ld.global.nc"), "sm_90").reason
