"""Trying every input of a condition, in shards that any executor can run.

A shard carries terms, not code, so each machine compiles for its own processor. It holds no
array: memory does not grow with the sweep.
"""

import ctypes
import os
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from samebits.evaluate import jit
from samebits.evaluate.builder import Builder, Vector
from samebits.evaluate.emitter import Emitter
from samebits.evaluate.sweep_plan import INNER, OUTER, Plan, dependents
from samebits.terms import Term, bv, fingerprint, interpret, walk
from samebits.terms.term import make

# Instructions times inputs. A shard takes some tens of milliseconds, so stopping is prompt.
_SHARD_WORK = 1 << 31
_WORTH_OPTIMISING = 1 << 26
_MOST_PENDING = 256
_COMPILING = threading.Lock()
os.register_at_fork(
    before=_COMPILING.acquire, after_in_parent=_COMPILING.release, after_in_child=_COMPILING.release
)


@dataclass(frozen=True)
class _Job:
    """What a worker needs to build the loops. Its identity stands for its contents."""

    graph: tuple[Any, ...] = field(compare=False)
    rare_counts: tuple[int, ...] = field(compare=False)
    inner_count: int = field(compare=False)
    optimise: bool = field(compare=False)
    identity: uuid.UUID = field(default_factory=uuid.uuid4)

    def terms(self) -> tuple[list[Term], list[Term]]:
        """The plan's conditions, and the rare picks."""
        *nodes, roots = self.graph
        leaves = [INNER, OUTER]
        built: list[Term] = []
        for op, width, params, *operands in nodes:
            if len(built) < 2 + len(self.rare_counts):
                built.append(
                    leaves[len(built)] if len(built) < 2 else bv.var(f"{len(built)}", width)
                )
            else:
                built.append(make(op, width, tuple(built[index] for index in operands), params))
        return [built[root] for root in roots], built[2 : 2 + len(self.rare_counts)]


def _hoist(emitter: Emitter, root: Term, varying: Iterable[Term]) -> None:
    """Emit here what does not change with `varying`."""
    order = walk([root])
    moving = dependents(order, varying)
    for term in order:
        if term in moving:
            emitter.prepare(term, lambda operand: operand not in moving)


def _lane_mask(b: Builder, condition: Vector) -> tuple[str, str]:
    mask = b.scalar(f"bitcast {b.typed(condition)} to i{b.lanes}")
    return mask, b.scalar(f"icmp ne i{b.lanes} {mask}, 0")


def _write_loops(b: Builder, job: _Job) -> None:
    """A function of the words: the range of OUTER, then the lanes, INNER, OUTER and picks found."""
    (gate, door, alarm, goal, *active), rare = job.terms()
    emitter, lanes = Emitter(b), b.lanes
    b.line("define void @sweep(ptr %words) #0 {\nentry:")
    first, end = b.word(0), b.word(1)
    b.line(f"br label %row\nrow:\n%outer = phi i64 [{first}, %entry], [%outer.next, %row.end]")
    emitter.bind(OUTER, b.splat("%outer", "i64"))
    _, is_open = _lane_mask(b, emitter.value(gate))
    b.line(f"br i1 {is_open}, label %open, label %row.end\nopen:")
    for condition in (door, alarm):
        _hoist(emitter, condition, [INNER])
    b.line("br label %fast\nfast:\n%base = phi i32 [0, %open], [%base.next, %fast.end]")
    iota = ", ".join(f"i32 {lane}" for lane in range(lanes))
    b.line(f"%inner = phi {b.type('i32')} [<{iota}>, %open], [%inner.next, %fast.end]")
    emitter.bind(INNER, Vector("%inner", "i32"))
    _, enters = _lane_mask(b, emitter.value(door))
    b.line(f"br i1 {enters}, label %inside, label %fast.end\ninside:")
    _, raised = _lane_mask(b, emitter.value(alarm))
    b.line(f"br i1 {raised}, label %alarm, label %fast.end, !prof !0\nalarm:")
    _hoist(emitter, goal, rare)
    counts, combinations = [], "1"
    for condition, count in zip(active, job.rare_counts, strict=True):
        _, matters = _lane_mask(b, emitter.value(condition))
        counts.append(b.scalar(f"select i1 {matters}, i32 {count}, i32 1"))
        combinations = b.scalar(f"mul i32 {combinations}, {counts[-1]}")
    b.line("br label %slow\nslow:\n%combination = phi i32 [0, %alarm], [%following, %slow.end]")
    rest, values = "%combination", []
    for pick, size in zip(rare, counts, strict=True):
        values.append(b.scalar(f"urem i32 {rest}, {size}"))
        rest = b.scalar(f"udiv i32 {rest}, {size}")
        emitter.bind(pick, b.splat(values[-1], "i32"))
    mask, found = _lane_mask(b, emitter.value(goal))
    b.line(f"""br i1 {found}, label %found, label %slow.end
        slow.end:
        %following = add i32 %combination, 1
        %more = icmp ult i32 %following, {combinations}
        br i1 %more, label %slow, label %fast.end
        fast.end:
        %inner.next = add {b.type("i32")} %inner, splat (i32 {lanes})
        %base.next = add i32 %base, {lanes}
        %in.row = icmp ult i32 %base.next, {job.inner_count}
        br i1 %in.row, label %fast, label %row.end
        row.end:
        %outer.next = add i64 %outer, 1
        %in.shard = icmp ult i64 %outer.next, {end}
        br i1 %in.shard, label %row, label %exit
        found:""")
    base, *values = (b.scalar(f"zext i32 {value} to i64") for value in ("%base", *values))
    results = [b.scalar(f"zext i{lanes} {mask} to i64"), base, "%outer", *values]
    for index, value in enumerate(results, start=2):
        b.line(f"store i64 {value}, ptr {b.scalar(f'getelementptr i64, ptr %words, i64 {index}')}")
    b.line('br label %exit\nexit:\nret void\n}\n!0 = !{!"branch_weights", i32 1, i32 1000}')


@lru_cache(maxsize=8)
def _compile(job: _Job, cpu: jit.Cpu) -> jit.NativeCode:
    builder = Builder(cpu, interleave=job.optimise)
    _write_loops(builder, job)
    return jit.NativeCode(builder.text(), cpu, job.optimise)


def _run_shard(job: _Job, first: int, end: int) -> list[int] | None:
    """OUTER, INNER and the rare picks at which the goal first holds."""
    with _COMPILING:
        code = _compile(job, jit.host())
    words = (ctypes.c_uint64 * (5 + len(job.rare_counts)))(first, end)
    code.entry("sweep")(words)
    mask, base, outer, *picks = words[2:]
    return [outer, base + (mask & -mask).bit_length() - 1, *picks] if mask else None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def local_executor() -> Executor:
    """A thread for each core. Native code runs without the GIL."""
    return ThreadPoolExecutor(cores(), thread_name_prefix="samebits-sweep")


os.register_at_fork(after_in_child=local_executor.cache_clear)


def _decode(plan: Plan, goal: Term, outer: int, inner: int, *picks: int) -> dict[Term, int]:
    bits = interpret(plan.layout.values(), {OUTER: outer, INNER: inner})
    point = dict(zip(plan.layout, bits, strict=True))
    point.update(zip(plan.rare, picks, strict=True))
    points = [point | {pick: t.value or 0 for pick, t in each.items()} for each in plan.unrolled]
    return next((each for each in points if interpret([goal], each)[0]), points[0])


def sweep(
    goal: Term,
    plan: Plan,
    executor: Executor | None = None,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> dict[Term, int] | None:
    """The first values, in the plan's order, under which `goal` holds; None if there are none.

    `advance` hears how many inputs are done. If it raises, the remaining shards are cancelled.
    """
    graph = fingerprint(
        [plan.gate, plan.door, plan.alarm, plan.goal, *plan.active], [INNER, OUTER, *plan.rare]
    )
    work, rows = plan.row_work, plan.outer_count
    job = _Job(graph, tuple(plan.rare.values()), plan.inner_count, work * rows > _WORTH_OPTIMISING)
    step = max(1, _SHARD_WORK // work)
    if rows <= step and executor is None:
        found = _run_shard(job, 0, rows)
        return _decode(plan, goal, *found) if found else None
    starts = iter(range(0, rows, step))
    pending: deque[tuple[int, Future[list[int] | None]]] = deque()
    try:
        while True:
            while len(pending) < _MOST_PENDING and (start := next(starts, None)) is not None:
                end = min(start + step, rows)
                pending.append(
                    (end, (executor or local_executor()).submit(_run_shard, job, start, end))
                )
            if not pending:
                return None
            end, shard = pending.popleft()
            if found := shard.result():
                return _decode(plan, goal, *found)
            advance(end * plan.inner_count, rows * plan.inner_count)
    finally:
        for _, shard in pending:
            shard.cancel()
