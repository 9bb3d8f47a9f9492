"""Small PTX modules for tests."""

HEADER = ".version 8.8\n.target sm_100\n.address_size 64\n"
REGISTERS = ".reg .pred p, q; .reg .b16 h<4>; .reg .b32 t<8>; .reg .b64 w<4>;"


def function(body, before=""):
    """`f(a, b, c)` on 32-bit registers, returning `d`. Without `before`, `body` is on line 6."""
    return (
        f"{HEADER}{before}.func (.reg .b32 d) f(.reg .b32 a, .reg .b32 b, .reg .b32 c)\n"
        f"{{ {REGISTERS}\n{body}\nret; }}\n"
    )


def kernel(body, before=""):
    """Each thread has its index in `i` and `data[i]` in `x`, and stores `x` back at the end."""
    return (
        f"{HEADER}{before}.entry k(.param .u64 data)\n"
        f"{{ {REGISTERS} .reg .b32 i, x; .reg .b64 base, own; ld.param.u64 base, [data];"
        " mov.u32 i, %tid.x; mad.wide.u32 own, i, 4, base; ld.global.b32 x, [own];\n"
        f"{body}\nst.global.b32 [own], x; }}\n"
    )
