"""The answer of `access`, in each format. It may have hundreds of thousands of rows, so it comes in pieces."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

import msgspec
from click import style

from reconciler.model import ids, shell
from reconciler.model.access import Access, AccessReport, OwnedBy
from reconciler.model.text import minute, one_line
from reconciler.reports.csv import PIECE, access_columns, as_csv
from reconciler.reports.formats import to_json
from reconciler.reports.text import section
from reconciler.reports.visit import PageVisit
from reconciler.reports.wording import access_labels, access_verdict

_NOT_IN_THE_HEAD = ("access", "readings", "lists_members")
_WIDEST = 44
_ENCODER = msgspec.json.Encoder()


def render_access(report: AccessReport, name: str, visit: PageVisit, *, powershell: bool = False) -> Iterator[str]:
    if name == "html":
        from reconciler.reports.html import render_access_page

        return iter([render_access_page(report, visit)])
    if name == "csv":
        return as_csv(access_columns(report), report.access)
    return _json(report) if name == "json" else _text(report, powershell)


def _json(report: AccessReport) -> Iterator[str]:
    """One row to a line."""
    head = {name: value for name, value in msgspec.structs.asdict(report).items() if name not in _NOT_IN_THE_HEAD}
    yield to_json(head).removesuffix("\n}\n") + ',\n  "access": ['
    for start in range(0, len(report.access), PIECE):
        rows = b",\n    ".join(map(_ENCODER.encode, report.access[start : start + PIECE]))
        yield f"{',' if start else ''}\n    {rows.decode()}"
    yield "\n  ]\n}\n"


def _text(report: AccessReport, powershell: bool) -> Iterator[str]:
    widths = [
        min(max(map(len, map(attrgetter(name), report.access)), default=0), _WIDEST) for name in ("role", "principal")
    ]
    for _, at_scope in groupby(report.access, lambda row: ids.normalize(row.scope)):
        rows = list(at_scope)
        yield (
            "\n".join(
                [
                    _heading(rows[0]),
                    *(_line(each, *widths, with_change=report.changed_since is not None) for each in rows),
                ]
            )
            + "\n\n"
        )
    parts = [
        section("Not read (this does not change the exit code)", report.not_read),
        section("Could not be read", report.gaps, colour="red", limit=None),
        style(one_line(access_verdict(report)), fg=None if report.complete else "red", bold=True),
    ]
    quote = shell.powershell if powershell else shell.bash
    for number, task in enumerate(report.offboarding, 1):
        lines = [style("To take this access away", bold=True)] * (number == 1)
        lines += [f"{number}. {task.title}", *(f"   {one_line(each)}" for each in task.items)]
        parts.append("\n".join([*lines, *(style(f"     {quote(*each)}", fg="cyan") for each in task.commands)]))
    yield "\n\n".join(filter(None, parts)) + "\n"


def _heading(row: Access) -> str:
    within = f" in {row.root_name}" if row.within else ""
    title = f"On {row.place}{within}{', inherited' if row.inherited else ''}"
    return f"{style(one_line(title), bold=True)}  {style(one_line(row.scope), dim=True)}"


def _line(row: Access, role_width: int, principal_width: int, *, with_change: bool) -> str:
    owner = row.owner_in_words + (f" ({row.kind} {row.finding})" if row.finding else "")
    terms = "".join(f"[{each}] " for each in access_labels(row))
    text = f"  {row.role:{role_width}}  {row.principal:{principal_width}}  {terms}{owner}"
    if with_change:
        by = f" by {editor}" if (editor := row.changed_by_name or row.changed_by) else ""
        text += f"; changed {minute(row.changed_on)}{by}" if row.changed_on else "; no date of change"
    return style(one_line(text), fg="yellow") if row.owned_by in (OwnedBy.NOBODY, OwnedBy.UNKNOWN) else one_line(text)
