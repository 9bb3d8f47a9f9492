"""Small kernels, written once and spelled for either vendor."""

import re
from functools import cache

import samebits

# A target, and whether to run its assembly instead of the IR.
FORMS = [("sm_90", False), ("sm_90", True), ("gfx942", False), ("gfx942", True), ("gfx1100", True)]

_NVIDIA = {
    "thread": "call i32 @llvm.nvvm.read.ptx.sreg.tid.{}()",
    "block": "call i32 @llvm.nvvm.read.ptx.sreg.ctaid.{}()",
    "barrier": "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
    "kernel": "ptx_kernel",
}
_AMD = {
    "thread": "call i32 @llvm.amdgcn.workitem.id.{}()",
    "block": "call i32 @llvm.amdgcn.workgroup.id.{}()",
    "barrier": "call void @llvm.amdgcn.s.barrier()",
    "kernel": "amdgpu_kernel",
}


def kernel(target: str, body: str, parameters: str = "G %x, G %y", before: str = "") -> str:
    """`G` is a global pointer, `$name` a vendor's word; `%t` is the thread and `%i` its place."""
    text = f"""{before}
define $kernel void @k({parameters}) {{
entry:
  %t = $thread.x
  %b = $block.x
  %first = mul i32 %b, 64
  %i = add i32 %first, %t
{body}
  ret void
}}
"""
    words = _NVIDIA if target.startswith("sm_") else _AMD
    text = re.sub(r"\$([a-z]+)(?:\.([xyz]))?", lambda m: words[m[1]].format(m[2]), text)
    if words is _NVIDIA:  # Its stack is generic.
        text = re.sub(
            r",? addrspace\(5\)", "", text.replace("addrspacecast ptr addrspace(5)", "bitcast ptr")
        )
    return re.sub(r"\bG\b", "ptr addrspace(1)", text)


@cache
def assembly(ir: str, target: str) -> str:
    return samebits.compile(ir, target).text


def launch(form, body, *arguments, parameters="G %x, G %y", before="", block=64, **options):
    """The buffers after a run of `kernel(...)` in one of FORMS."""
    target, is_compiled = form
    ir = kernel(target, body, parameters, before)
    code = assembly(ir, target) if is_compiled else ir
    options = {"grid": 1, "block": block, "target": target, **options}
    return samebits.run(code, *arguments, **options).buffers


def ptx(body: str, before: str = "") -> str:
    """A kernel of one buffer: `%t` is the thread, and `%at` the address of its 32-bit element."""
    return f""".version 8.0
.target sm_90
.address_size 64
{before}
.visible .entry k(.param .u64 buffer) {{
  .reg .b32 %t, %r<8>;
  .reg .b64 %base, %at;
  .reg .pred %p, %q;
  ld.param.u64 %base, [buffer];
  mov.u32 %t, %tid.x;
  mad.wide.u32 %at, %t, 4, %base;
{body}
  ret;
}}
"""


def line_of(text: str, fragment: str) -> int:
    return text[: text.index(fragment)].count("\n") + 1
