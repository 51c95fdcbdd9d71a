"""A file of the findings that a team knows of, so that a pipeline fails only for others. It protects nothing."""

from collections.abc import Callable, Collection
from datetime import datetime
from functools import cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from reconciler.model import ids, limits
from reconciler.model.custom_roles import Permissions
from reconciler.model.errors import InputError
from reconciler.model.findings import ROLE_KINDS, Finding, Kind, Severity
from reconciler.model.report import BaselineResult, Report
from reconciler.model.terms import CAME_BACK, Terms, how_wider, terms_of
from reconciler.transport.files import read_input, to_utf8, update_file
from reconciler.transport.json_text import JsonError, decode

FORMAT_VERSION = 1
# A known grant that turns into one of these has not widened.
_HARMLESS = (Kind.REDUNDANT, Kind.ORPHANED)
_BEFORE_ROLES = (
    "The baseline is from a release that did not look at custom roles, so every role-unmanaged finding counts as "
    "known. Write it again with --write-baseline."
)


class BaselineEntry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A known finding. It is matched by grant, so it stays known when it turns into a harmless kind."""

    kind: Kind
    # For the reader of a diff.
    what: str = ""
    severity: Severity
    scope: str
    role: str
    principal: str
    eligible: bool = False
    # A digest.
    condition: str = ""
    ends: datetime | None = None
    # The assignment's GUID.
    name: str = ""
    created_on: datetime | None = None
    # Of a custom role.
    permissions: tuple[Permissions, ...] | None = None
    assignable_scopes: tuple[str, ...] = ()

    @property
    def terms(self) -> Terms:
        return Terms(
            condition=self.condition,
            ends=self.ends,
            severity=self.severity,
            name=self.name,
            created_on=self.created_on,
            permissions=self.permissions,
            assignable_scopes=self.assignable_scopes,
        )

    @property
    def key(self) -> tuple[str, str, str, bool]:
        scope = "" if self.kind in ROLE_KINDS else ids.normalize(self.scope)
        return scope, self.role.lower(), self.principal.lower(), self.eligible


class _Versioned(Struct):
    format_version: int


class Baseline(_Versioned):
    known_findings: list[BaselineEntry]
    # An earlier release did not look at custom roles, so its file says nothing of those that are in no state.
    knows_roles: bool = False


_VERSIONED, _FILE = msgspec.json.Decoder(_Versioned), msgspec.json.Decoder(Baseline)


def read_baseline(path: str) -> Baseline:
    return _decoded(read_input(path, limits.BASELINE), path)


def write_baseline(path: str, report: Report) -> Baseline:
    """Records the findings of a complete, unfiltered scan. Entries outside its scopes stay."""
    pending, was_read = {_entry(each).key for each in report.pending}, _scope_was_read(report)
    roles = {_entry(each).key for each in report.findings if each.custom_role}
    entries: list[BaselineEntry] = []

    def rewritten(before: bytes | None) -> bytes:
        known = _decoded(to_utf8(before), path).known_findings if before else []
        kept = (each for each in known if each.key in pending or not (was_read(each) or each.key in roles))
        entries.extend(sorted({*kept, *map(_entry, report.findings)}, key=lambda e: (e.key, e.kind, e.what, e.name)))
        lines = ",\n".join(
            f"    {msgspec.json.format(msgspec.json.encode(each), indent=0).decode()}" for each in entries
        )
        head = f'  "format_version": {FORMAT_VERSION},\n  "knows_roles": true,'
        return f'{{\n{head}\n  "known_findings": [\n{lines}\n  ]\n}}\n'.encode()

    update_file(path, rewritten, limits.BASELINE)
    return Baseline(FORMAT_VERSION, entries, knows_roles=True)


def _decoded(data: bytes, path: str) -> Baseline:
    try:
        if (version := decode(data, _VERSIONED).format_version) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, which is newer: upgrade rbac-reconciler.")
        return decode(data, _FILE)
    except JsonError as error:
        raise InputError(f"{path} is not a baseline: {error}") from None


def compared(whole: Report, shown: Report, baseline: Baseline, came_back: Callable[[], Collection[str]]) -> Report:
    """Adds to `shown` which of its findings are new, known or fixed.

    `shown` is `whole` after its filters. `came_back` gives the findings whose grant the store has seen gone.
    """
    came_back = cache(came_back)
    known: dict[tuple[str, str, str, bool], list[BaselineEntry]] = {}
    for entry in baseline.known_findings:
        known.setdefault(entry.key, []).append(entry)
    new = {}
    unjudged = [each.id for each in shown.findings if each.kind is Kind.ROLE_UNMANAGED and not baseline.knows_roles]
    for finding in (each for each in shown.findings if each.id not in unjudged):
        changes = [_widening(each, finding, came_back) for each in known.get(_entry(finding).key, ())]
        if None not in changes:
            new[finding.id] = next(filter(None, changes), "")
    present = {_entry(each).key for each in (*whole.findings, *whole.pending)}
    is_whole, was_read = whole.complete and not shown.filter, _scope_was_read(whole)
    fixed = [each.what for each in baseline.known_findings if is_whole and each.key not in present and was_read(each)]
    result = BaselineResult(new=new, known=len(shown.findings) - len(new), fixed=fixed)
    return replace(shown, baseline=result, notes=[*shown.notes, *([_BEFORE_ROLES] if unjudged else [])])


def _entry(finding: Finding) -> BaselineEntry:
    grant, terms = finding.grant, terms_of(finding)
    return BaselineEntry(
        kind=finding.kind,
        what=finding.headline,
        severity=finding.severity,
        scope=grant.scope,
        role=grant.role,
        principal=grant.principal or finding.id,
        eligible=finding.is_eligibility,
        condition=terms.condition or "",
        ends=terms.ends,
        name=terms.name,
        created_on=terms.created_on,
        permissions=terms.permissions,
        assignable_scopes=terms.assignable_scopes,
    )


def _widening(before: BaselineEntry, finding: Finding, came_back: Callable[[], Collection[str]]) -> str | None:
    if finding.kind is not before.kind and (finding.kind not in _HARMLESS or before.kind is Kind.MISSING):
        return f"it was {before.kind}"
    # Such an entry, as in a file of an earlier release, does not say which assignment it was.
    if finding.assignment_id and not before.name and not before.created_on and finding.id in came_back():
        return CAME_BACK
    return how_wider(before.terms, terms_of(finding))


def _scope_was_read(report: Report) -> Callable[[BaselineEntry], bool]:
    """Tells whether the scan read an entry's scope."""
    read = {ids.normalize(each.scope) for each in report.scopes}
    return lambda entry: not read.isdisjoint(ids.path_up(ids.normalize(entry.scope)))
