"""What was done at each site, or why not."""

from typing import NamedTuple

from samebits.ir.literals import bare_name
from samebits.ir.module import Function
from samebits.rewrite.graph import Site


class Remark(NamedTuple):
    function: str
    line: int
    """In the text that the rewriter was given."""
    value: str
    source: tuple[str, int] | None
    """The file and line that the debug info names."""
    rule: str
    fired: bool
    message: str


class Remarks:
    """Keeps one remark for all lanes of a site, and no excuse where the rule fired after all."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._fired: dict[tuple[Site, str], str] = {}
        self._stopped: dict[tuple[Site, str], str] = {}
        self._passed_over: dict[Site, tuple[str, str]] = {}

    def fired(self, site: Site, rule: str, message: str) -> None:
        self._fired.setdefault((site, rule), message)

    def stopped(self, site: Site, rule: str, message: str) -> None:
        self._stopped.setdefault((site, rule), message)

    def passed_over(self, site: Site, rule: str, message: str) -> None:
        """One of a row of shortcuts. Only the last is reported, and none if any rule fires here."""
        self._passed_over[site] = rule, message

    def collect(self) -> list[Remark]:
        changed = {site for site, _ in self._fired}
        for site, (rule, message) in self._passed_over.items():
            if site not in changed:
                self.stopped(site, rule, message)
        remarks = [
            Remark(
                bare_name(self._function.name),
                site.statement.line,
                site.statement.name or "",
                self._function.module.source_position(site.statement.location),
                rule,
                (site, rule) in self._fired,
                message,
            )
            for (site, rule), message in (self._stopped | self._fired).items()
        ]
        return sorted(remarks, key=lambda remark: (remark.line, not remark.fired))
