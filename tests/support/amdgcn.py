"""Compile with llc, and run a few lines of AMDGCN."""

import subprocess
from functools import cache

import samebits


@cache
def llc(program, source, target, *options):
    command = [program, "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", *options]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def function(*lines):
    return "\n".join(["f:", *lines, "s_setpc_b64 s[30:31]"])


def execute(lines, *arguments, target="gfx942", result=32):
    """The low `result` bits of v0 and v1. Each argument, an int or an array, fills one register."""
    widths = [max(32, 8 * getattr(argument, "itemsize", 4)) for argument in arguments]
    values = [
        hex(argument) if isinstance(argument, int) else argument.astype(f"u{width // 8}")
        for argument, width in zip(arguments, widths, strict=True)
    ]
    signature = f"i{result}({', '.join(f'i{width}' for width in widths)})"
    text = function(*lines.split(";"))
    return samebits.run(text, *values, target=target, signature=signature).bits
