"""Tell LLVM the range of a thread's index in a kernel that requires one size of block.

Triton masks the index for each layout. With the range, the code generator drops the idle masks.
"""

from samebits.ir.module import Function
from samebits.patterns import regex

_READ = regex(r"(= (?:tail )?call )(i32 @llvm\.nvvm\.read\.ptx\.sreg\.tid\.([xyz])\()")
_SIZES = regex(r"[1-9]\d{0,3}(,[1-9]\d{0,3}){0,2}")


def with_thread_ranges(function: Function, body: str) -> str:
    """`body` is that of `function`, perhaps rewritten. A call that has a range keeps it."""
    required = function.header.attributes.get("nvvm.reqntid", "")
    if not function.is_kernel or not _SIZES.fullmatch(required):
        return body
    sizes = dict(zip("xyz", [*required.split(","), "1", "1"], strict=False))
    return _READ.sub(lambda read: f"{read[1]}range(i32 0, {sizes[read[3]]}) {read[2]}", body)
