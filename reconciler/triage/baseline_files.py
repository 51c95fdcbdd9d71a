"""What a scan does with a baseline: compares its findings with one, writes a new one, or both."""

from collections.abc import Callable
from pathlib import Path

from reconciler.ledger import baseline
from reconciler.ledger.audit import came_back
from reconciler.model.report import Report
from reconciler.model.text import counted
from reconciler.store.store import Store


class BaselineFiles:
    def __init__(self, to_read: str | None, to_write: str | None) -> None:
        """Checks both files at once, so that a bad one is refused before a long scan."""
        self._known = None if to_read is None else baseline.read_baseline(to_read)
        self._to_write = to_write
        if to_write is not None and Path(to_write).is_file() and Path(to_write).stat().st_size:
            # Only a baseline may be overwritten.
            baseline.read_baseline(to_write)

    def write(self, report: Report, say: Callable[[str], None]) -> None:
        if self._to_write is None:
            return
        if not report.complete:
            say(f"The results are incomplete, so {self._to_write} was not written.")
            return
        written = baseline.write_baseline(self._to_write, report)
        self._known = written if self._known is None else self._known
        findings = counted(len(written.known_findings), "known finding")
        say(f"Wrote {findings} to {self._to_write}. Commit it, and scan with --baseline.")
        if report.pending:
            say(
                f"It leaves out {counted(len(report.pending), 'grant')} that may be "
                "part of an apply, and may show as new."
            )

    def compared(self, whole: Report, shown: Report, store: Store) -> Report:
        """Marks what is new since the file that was read, or else written. `shown` is `whole` after its filters."""
        return shown if self._known is None else baseline.compared(whole, shown, self._known, lambda: came_back(store))
