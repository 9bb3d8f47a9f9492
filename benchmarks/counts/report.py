"""Rows of counts as Markdown tables, an opcode profile and a chart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.counts.measure import Row, compile_times

# group -> target as it was asked for -> rows
Results = dict[str, dict[str, list[Row]]]
TITLES = {"suite": "Operation suite"}


def collect(rows: Iterable[tuple[str, Row]]) -> Results:
    results: Results = defaultdict(lambda: defaultdict(list))
    for target, row in rows:
        results[row.kernel.group][target].append(row)
    return results


def figure(group: str, rows: list[Row]) -> float:
    """llc's count over ours: the suite's geometric mean, or the ratio of the kernels' totals."""
    if group == "suite":
        return geometric_mean(row.ratio for row in rows)
    return sum(row.net[0] for row in rows) / sum(row.net[1] for row in rows)


def tables(results: Results) -> Iterator[str]:
    for group, by_target in results.items():
        cells = {(r.kernel.name, t): _cell(r) for t, rows in by_target.items() for r in rows}
        yield _line([TITLES.get(group, f"{group} kernels"), *by_target])
        yield _line(["---", *("---:" for _ in by_target)])
        for name in dict.fromkeys(name for name, _ in cells):
            yield _line([name, *(cells.get((name, target), "") for target in by_target)])
        if group != "suite":
            totals = (
                map(sum, zip(*(r.net for r in rows), strict=True)) for rows in by_target.values()
            )
            yield _line(["total", *("{} → {}".format(*total) for total in totals)])
        label = "geometric mean of llc / ours" if group == "suite" else "llc / ours"
        figures = (f"**{figure(group, rows):.2f}**" for rows in by_target.values())
        yield _line([f"**{label}**", *figures])
        yield ""


def regressions(results: Results) -> Iterator[str]:
    for group, by_target in results.items():
        for target, rows in by_target.items():
            for row in rows:
                for name in row.regressions:
                    change = f"{getattr(row.llc, name)} → {getattr(row.ours, name)}"
                    yield f"- more than llc: {group} {row.kernel.name} on {target}, {name} {change}"


def profile(results: Results) -> Iterator[str]:
    """Where the instructions go, by our largest first."""
    for group, by_target in results.items():
        for target, rows in by_target.items():
            llc = sum((row.llc.opcodes for row in rows), Counter[str]())
            ours = sum((row.ours.opcodes for row in rows), Counter[str]())
            yield _line([f"{group} on {target}", "llc", "ours"])
            yield _line(["---", "---:", "---:"])
            for opcode in sorted(llc | ours, key=lambda o: (-ours[o], -llc[o], o)):
                yield _line([opcode, llc[opcode], ours[opcode]])
            for name in ("memory", "spills"):
                sides = ([row.llc for row in rows], [row.ours for row in rows])
                yield _line([f"*{name}*", *(sum(getattr(c, name) for c in s) for s in sides)])
            yield ""


def times(results: Results) -> Iterator[str]:
    yield _line(["Compile time, ms a kernel", "llc-22 process", "samebits call", "ours / llc"])
    yield _line(["---", "---:", "---:", "---:"])
    for group, by_target in results.items():
        for target, rows in by_target.items():
            llc, ours = map(fmean, zip(*(compile_times(row.kernel) for row in rows), strict=True))
            figures = (f"{llc * 1000:.1f}", f"{ours * 1000:.1f}", f"{ours / llc:.2f}")
            yield _line([f"{group} on {target}", *figures])
    yield ""


def draw_chart(results: Results, path: Path, targets: tuple[str, ...]) -> None:
    """Each operation of the suite as a pair of bars, one panel a target."""
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    matplotlib.rcParams.update({"svg.hashsalt": "samebits", "svg.fonttype": "none"})
    chart, panels = pyplot.subplots(
        1, len(targets), figsize=(4.8 * len(targets), 8), sharey=True, squeeze=False
    )
    for panel, target in zip(panels[0], targets, strict=True):
        rows = results["suite"][target]
        for side, (label, colour) in enumerate(
            (("llc-22 -O3", "#b4b9c2"), ("samebits", "#1f6feb"))
        ):
            places = [index + 0.4 * side - 0.2 for index in range(len(rows))]
            bars = panel.barh(places, [r.net[side] for r in rows], 0.4, label=label, color=colour)
            panel.bar_label(bars, fontsize=7, padding=2)
        panel.set_yticks(range(len(rows)), [row.kernel.name.replace("_", " ") for row in rows])
        panel.set_ylim(len(rows) - 0.4, -0.6)
        panel.set_title(
            f"{target}: llc / samebits = {figure('suite', rows):.2f} (geometric mean)", fontsize=10
        )
        panel.set_xlabel("instructions for 8 lanes")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0][-1].legend(loc="lower right", frameon=False)
    chart.tight_layout()
    chart.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def _cell(row: Row) -> str:
    return "{} → {}".format(*row.net) + " (!)" * bool(row.regressions)


def _line(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
