"""Compares the instructions that touch memory or other threads, each in a small kernel.

A probe reads `a`, `b`, `c` (32 bits), `x`, `y` (64) and `p`, and writes `d`, `w` or `q`. A thread
owns 16 bytes at `g` in global memory and at `s` in shared memory, which start out alike.
"""

from collections.abc import Iterator

import numpy as np

from samebits.formats import F64
from samebits.lift import ptx
from samebits.machine import Launch, Machine, run_kernel
from samebits.machine.gpu import Card, Runner
from samebits.machine.memory import BUFFER_SPACING, Memory
from samebits.semantics.ptx.collective import SHUFFLE_MODES
from samebits.verify import samples
from samebits.verify.verdicts import Refuted, Tested, Verdict

_LAUNCH = Launch((32, 1, 1), (128, 1, 1))
_WORDS = 20  # Of one thread's row: its inputs, its 16 bytes, and its results.
_KERNEL = """
.visible .entry probe(.param .u64 rows)
{{
.shared .align 16 .b8 own[2048];
.reg .b16 h, k; .reg .b32 a, b, c, d, e, i, s, t; .reg .b64 g, row, w, x, y; .reg .pred p, q;
mov.u32 i, %tid.x; mov.u32 t, %ctaid.x; mov.u32 s, own; mad.lo.u32 s, i, 16, s;
mad.lo.u32 t, t, 128, i; ld.param.u64 row, [rows]; mad.wide.u32 row, t, 80, row;
cvta.to.global.u64 row, row; add.u64 g, row, 32;
ld.global.v2.b64 {{x, y}}, [g]; st.shared.v2.b64 [s], {{x, y}};
ld.global.v4.b32 {{a, b, c, e}}, [row]; ld.global.v2.b64 {{x, y}}, [row+16];
setp.lt.s32 p, e, 0; mov.b32 {{h, _}}, a; mov.b32 d, 0; mov.b64 w, 0; mov.pred q, 0;
bar.sync 0;
{probe}
bar.sync 0;
selp.b32 e, 1, 0, q; st.global.v2.b32 [row+48], {{d, e}}; st.global.b64 [row+56], w;
ld.shared.v2.b64 {{x, y}}, [s]; st.global.v2.b64 [row+64], {{x, y}};
}}
"""


def _atomics() -> Iterator[tuple[str, int]]:
    operations = {
        "add": "u32 s32 u64 f32 f64",
        "min max": "u32 s32 u64 s64",
        "and or xor exch": "b32 b64",
        "inc dec": "u32",
    }
    for place in ("global [g]", "shared [s]"):
        space, address = place.split()
        for names, types in operations.items():
            for name, type in ((name, type) for name in names.split() for type in types.split()):
                old, value = ("w", "x") if type.endswith("64") else ("d", "a")
                yield f"atom.{space}.{name}.{type} {old}, {address}, {value};", 60
                if name != "exch":
                    yield f"red.{space}.{name}.{type} {address}, {value};", 60
        sometimes_equal = f"ld.{space}.b32 t, {address}; selp.b32 t, t, b, p;"
        yield f"{sometimes_equal} atom.{space}.cas.b32 d, {address}, t, a;", 50
        yield f"atom.{space}.add.noftz.f16x2 d, {address}, a;", 60
        yield f"atom.{space}.add.noftz.f16 k, {address}, h; cvt.u32.u16 d, k;", 70
        yield f"atom.{space}.add.noftz.bf16x2 d, {address}, a;", 90
        for type in ("s8", "u8", "s16", "u16", "s32", "u32"):
            yield f"ld.{space}.{type} w, {address}; st.{space}.{type} {address}, x;", 50
    yield "red.global.add.v2.f32 [g], {a, b};", 90
    yield "red.global.max.noftz.v2.f16x2 [g], {a, b};", 90


def kernel_probes(capability: int) -> list[str]:
    few = "and.b32 a, a, 3;"
    probes = [
        *_atomics(),
        *((f"shfl.sync.{mode}.b32 d|q, a, b, c, -1;", 50) for mode in SHUFFLE_MODES),
        *(
            (f"setp.ne.b32 p, a, b; vote.sync.{mode}.pred q, p, -1;", 50)
            for mode in ("all", "any", "uni")
        ),
        ("vote.sync.ballot.b32 d, !p, -1;", 50),
        ("activemask.b32 d;", 50),
        (f"{few} match.any.sync.b32 d, a, -1;", 70),
        (
            "shr.u32 a, i, 4; min.u32 a, a, 2; match.all.sync.b32 d|q, a, -1;",
            70,
        ),
        *(
            (f"redux.sync.{name}.{type} d, a, -1;", 80)
            for name in ("add", "min", "max")
            for type in ("u32", "s32")
        ),
        *((f"redux.sync.{name}.b32 d, a, -1;", 80) for name in ("and", "or", "xor")),
        ("elect.sync d|q, -1;", 90),
        ("bar.red.popc.u32 d, 1, p;", 50),
        *((f"setp.ne.b32 p, a, b; barrier.red.{name}.pred q, 1, p;", 50) for name in ("and", "or")),
        *((f"mov.u32 d, %lanemask_{name};", 50) for name in ("eq", "lt", "le", "gt", "ge")),
        ("mov.b64 w, {a, b}; mov.b32 {h, k}, c; mov.b32 d, {k, h};", 50),
        ("cvt.u64.u32 w, s; cvta.shared.u64 w, w; isspacep.shared q, w; ld.b64 w, [w+8];", 50),
        ("rem.u32 a, a, 17; cp.async.ca.shared.global [s], [row], 16, a; cp.async.wait_all;", 80),
    ]
    return [text for text, since in probes if since <= capability]


def probe_kernel(header: str, probe: str) -> str:
    return header + _KERNEL.format(probe=probe)


def compare_kernel(card: Card, header: str, probe: str) -> Verdict:
    text, threads = probe_kernel(header, probe), _LAUNCH.blocks * _LAUNCH.block_threads
    rows = np.zeros((threads, _WORDS), np.uint32)
    rows[:, :12] = np.stack(samples.columns([32] * 12, threads), axis=1)
    if "f64" in probe:
        # Which NaN a double addition yields is left open, so only finite values go in.
        rows.view(np.uint64)[:] &= ~np.uint64(F64.min_normal)
    ours = rows.copy()
    program = ptx.lift(text)
    memory = Memory(program, [("rows", ours.reshape(-1).view(np.uint8))])
    run_kernel(
        Machine(program, False), program.functions["probe"], _LAUNCH, [BUFFER_SPACING], memory
    )
    Runner(card, text, "probe", None).launch(_LAUNCH, [0], {0: rows})
    for thread in np.flatnonzero((rows != ours).any(axis=1))[:1]:
        model, theirs = (" ".join(f"{word:08x}" for word in each[thread]) for each in (ours, rows))
        return Refuted(
            None, f"thread {thread} left\n  {model} in the model, but\n  {theirs} on {card.name}"
        )
    return Tested(threads)
