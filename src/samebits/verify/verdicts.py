"""What proving and checking conclude, as text and as JSON."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from samebits.formats import Format

_MOST_SHOWN = 24


def shortest_decimal(fmt: Format, bits: int) -> str:
    """The fewest digits that read back as these bits."""
    value = fmt.to_float(bits)
    if math.isnan(value):
        return "-" * bool(bits & fmt.sign_mask) + ("nan" if bits & fmt.quiet_bit else "snan")
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return repr(next(each for each in candidates if fmt.encode(each) == bits))


@dataclass(frozen=True)
class Value:
    """The bits of an input, a result or a step. None is poison."""

    name: str
    bits: int | None
    width: int
    format: Format | None = None
    line: int | None = None

    @property
    def hex(self) -> str:
        return "poison" if self.bits is None else f"0x{self.bits:0{(self.width + 3) // 4}x}"

    @property
    def decimal(self) -> str:
        if self.bits is None:
            return "poison"
        if self.format:
            return shortest_decimal(self.format, self.bits)
        # An integer type does not say whether it is signed.
        may_be_negative = self.width > 1 and self.bits >> (self.width - 1)
        return f"{self.bits} or {self.bits - 2**self.width}" if may_be_negative else str(self.bits)

    def __str__(self) -> str:
        return self.hex if self.bits is None else f"{self.hex} ({self.decimal})"

    def as_json(self) -> dict[str, Any]:
        place = {"line": self.line} if self.line else {}
        return {"name": self.name, "bits": self.hex, "value": self.decimal, **place}


@dataclass(frozen=True)
class Counterexample:
    """An input on which the target gives what the source cannot. It has been replayed."""

    inputs: tuple[Value, ...]
    source: tuple[Value, ...]  # One of the results that the source may give.
    target: tuple[Value, ...]
    source_steps: tuple[Value, ...] = ()
    target_steps: tuple[Value, ...] = ()
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        inputs, results = self.inputs, list(zip(self.source, self.target, strict=False))
        notes = []
        if len(inputs) > _MOST_SHOWN:
            inputs = tuple(value for value in inputs if value.bits != 0)
            notes.append("inputs that are not shown are 0")
        if len(results) > _MOST_SHOWN:
            results = [(a, b) for a, b in results if a.bits not in (None, b.bits)]
            notes.append("results that are not shown are right")
        sections = {
            "input": inputs,
            "source": (*self.source_steps, *(ours for ours, _ in results)),
            "target": (*self.target_steps, *(theirs for _, theirs in results)),
        }
        lines = []
        for title, values in sections.items():
            if values:
                lines += [f"{title}:", *(f"  {value.name} = {value}" for value in values)]
        return "\n".join([*lines, *notes, *self.notes])

    def as_json(self) -> dict[str, Any]:
        parts = ("inputs", "source", "target", "source_steps", "target_steps")
        values = {part: [value.as_json() for value in getattr(self, part)] for part in parts}
        return {**values, "notes": list(self.notes)}


@dataclass(frozen=True)
class Verdict:
    """The common part of the verdicts. A higher severity is worse."""

    word: ClassVar[str]
    severity: ClassVar[int]
    exit_status: ClassVar[int] = 0

    def details(self) -> dict[str, Any]:
        """The fields of the JSON object, beside `verdict`."""
        raise NotImplementedError

    def as_json(self) -> dict[str, Any]:
        return {"verdict": self.word, **self.details()}


def _assuming(assumptions: tuple[str, ...]) -> str:
    return "".join(f"\n  assuming {assumption}" for assumption in assumptions)


@dataclass(frozen=True)
class Proved(Verdict):
    """It holds for every input."""

    word = "proved"
    severity = 0

    method: str
    assumptions: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"proved by {self.method}{_assuming(self.assumptions)}"

    def details(self) -> dict[str, Any]:
        return {"method": self.method, "assumptions": list(self.assumptions)}


@dataclass(frozen=True)
class Licensed(Verdict):
    """The bits may change, in a way that only these fast-math flags permit."""

    word = "licensed"
    severity = 1

    flags: tuple[str, ...]
    example: Counterexample | None = None

    def __str__(self) -> str:
        head = f"licensed by {', '.join(self.flags)}, not proved"
        return f"{head}: the bits can change\n{self.example}" if self.example else head

    def details(self) -> dict[str, Any]:
        return {"flags": list(self.flags), "example": self.example and self.example.as_json()}


@dataclass(frozen=True)
class Tested(Verdict):
    """No difference showed on `count` inputs. That is no proof."""

    __test__ = False  # Its name would have pytest collect it.
    word = "tested"
    severity = 2

    count: int
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n  ".join([f"tested on {self.count:,} inputs", *self.notes])

    def details(self) -> dict[str, Any]:
        return {"count": self.count, "notes": list(self.notes)}


@dataclass(frozen=True)
class Unknown(Verdict):
    word = "unknown"
    severity = 3
    exit_status = 3

    reason: str

    def __str__(self) -> str:
        return f"unknown: {self.reason}"

    def details(self) -> dict[str, Any]:
        return {"reason": self.reason}


@dataclass(frozen=True)
class Unsupported(Verdict):
    """The code uses something that the model does not cover."""

    word = "unsupported"
    severity = 4
    exit_status = 3

    reason: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else f"line {self.line}: "
        return f"unsupported: {place if self.line else ''}{self.reason}"

    def details(self) -> dict[str, Any]:
        return {"reason": self.reason, "file": self.file, "line": self.line}


@dataclass(frozen=True)
class Refuted(Verdict):
    """It is wrong. Only a fault that no input shows, like a missing wait, has no counterexample."""

    word = "refuted"
    severity = 5
    exit_status = 1

    counterexample: Counterexample | None
    reason: str = "the results differ"

    def __str__(self) -> str:
        return f"refuted: {self.reason}" + (f"\n{self.counterexample}" * bool(self.counterexample))

    def details(self) -> dict[str, Any]:
        example = self.counterexample and self.counterexample.as_json()
        return {"reason": self.reason, "counterexample": example}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The first of the most severe verdicts."""
    nothing = Unknown("there was nothing to decide")
    return max(verdicts, key=lambda verdict: verdict.severity, default=nothing)


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on a whole, from those on its parts. A whole without parts holds."""
    verdicts = list(verdicts)
    proofs = [verdict for verdict in verdicts if isinstance(verdict, Proved)]
    if len(proofs) < len(verdicts):
        return worst(verdicts)
    methods = {method for proof in proofs for method in proof.method.split("; ")}
    assumptions = dict.fromkeys(each for proof in proofs for each in proof.assumptions)
    method = "; ".join(sorted(methods - {"simplification"})) or "simplification"
    return Proved(method, tuple(assumptions))


OUT_OF_TIME = Unknown("the time limit ran out")


@dataclass(frozen=True)
class Report:
    """The verdicts on several functions or rules, by name."""

    results: Mapping[str, Verdict] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        return worst(self.results.values())

    @property
    def exit_status(self) -> int:
        return self.verdict.exit_status

    def __str__(self) -> str:
        return "\n".join(f"{name}: {verdict}" for name, verdict in self.results.items())

    def as_json(self) -> dict[str, Any]:
        results = [{"name": name, **verdict.as_json()} for name, verdict in self.results.items()]
        return {**self.verdict.as_json(), "results": results}
