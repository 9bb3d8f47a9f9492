"""Our verdicts beside those that Alive2's tests expect, on a checkout's `tests/alive-tv/fp`."""

import argparse
import re
from collections import Counter
from pathlib import Path

import samebits
from samebits.verify.verdicts import Proved, Refuted


def compare(file: Path) -> tuple[str, str]:
    """How our verdict relates to theirs, and its first line."""
    text = file.read_text()
    try:
        verdict = samebits.prove(file, timeout=60).verdict
    except samebits.SamebitsError as error:
        return "undecided", str(error)
    summary = str(verdict).partition("\n")[0]
    if re.search(r"^; XFAIL", text, re.M):
        return "a known failure of Alive2", summary
    if not isinstance(verdict, Proved | Refuted):
        return "undecided", summary
    is_wrong = bool(re.search(r"^; ERROR", text, re.M))
    return "alike" if isinstance(verdict, Refuted) == is_wrong else "opposite", summary


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    outcomes = {
        file.name: compare(file) for file in sorted(parser.parse_args().folder.glob("*.srctgt.ll"))
    }
    if not outcomes:
        parser.error("the folder holds no *.srctgt.ll")
    print("| Pair | Outcome | Our verdict |\n|---|---|---|")
    for name, (outcome, summary) in outcomes.items():
        if outcome != "alike":
            print(f"| {name} | {outcome} | {summary} |")
    counts = Counter(outcome for outcome, _ in outcomes.values())
    print(f"\nOf {len(outcomes)}: " + ", ".join(f"{n} {word}" for word, n in counts.most_common()))
    return 1 if counts["opposite"] else 0


if __name__ == "__main__":
    raise SystemExit(main())
