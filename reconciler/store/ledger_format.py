"""Format 2 of a ledger. A finding's ids and its basis mostly repeat its grant, so only what differs is stored."""

from datetime import date, datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.basis import FixFacts
from reconciler.model.claims import ROLE_ASSIGNMENT, Claim, ClaimType
from reconciler.model.coverage import Coverage
from reconciler.model.findings import Finding, Kind, Related, Severity
from reconciler.model.ledger import Day, Ledger, PrivilegedGrants, Record, Status
from reconciler.model.live import Assignment
from reconciler.store.documents import Format

S = TypeVar("S", bound=Struct)
# The fields in which a value is not what the rest of its row implies.
_Rest = dict[str, Any]
# Stands for the ledger's root at the start of a scope.
_ROOT = "~"


class _Related(Struct, array_like=True):
    relation: Any
    scope: str
    name: str | None
    created_on: datetime | None
    rest: _Rest


class _Basis(Struct, array_like=True):
    assignment: _Rest | None
    claims: list[_Rest]
    rest: _Rest


class _Row(Struct, array_like=True):
    """Stored by position: add fields at the end only. New fields of the model's structs need nothing here."""

    kind: Kind
    severity: Severity
    status: Status
    reason: str
    scope: str
    name: str | None
    is_importable: bool
    role: tuple[str, str | None, bool | None]
    principal: tuple[str, str | None, str | None]
    creator: tuple[str | None, str | None, str | None]
    created_on: datetime | None
    addresses: tuple[str, ...]
    states: tuple[str, ...]
    first_seen: datetime
    last_seen: datetime
    related: _Related | None = None
    basis: _Basis | None = None
    finding: _Rest = {}
    record: _Rest = {}
    likely_stack: tuple[str | None, str | None] = (None, None)
    root_name: str | None = None

    def __post_init__(self) -> None:
        if len(self.addresses) != len(self.states):
            raise ValueError("each address needs a state")


class _Ledger(Struct):
    root: str
    coverage: dict[str, Coverage]
    findings: dict[str, _Row]
    history: tuple[Day, ...]
    cover_returns: dict[str, int]
    partial_days: tuple[date, ...] = ()
    privileged: PrivilegedGrants = field(default_factory=PrivilegedGrants)


def _pack(ledger: Ledger) -> _Ledger:
    rows = {key: _row_of(record, ledger.root) for key, record in ledger.records.items()}
    return _Ledger(
        ledger.root, ledger.coverage, rows, ledger.history, ledger.cover_returns, ledger.partial_days, ledger.privileged
    )


def _unpack(version: int, body: msgspec.Raw) -> Ledger:
    if version == 1:
        # Its findings have a fix and no basis. They keep that until a scan sees them again.
        return msgspec.json.decode(body, type=Ledger)
    stored = msgspec.json.decode(body, type=_Ledger)
    records = {key: _record_of(key, row, stored.root) for key, row in stored.findings.items()}
    return Ledger(
        stored.root,
        stored.coverage,
        records,
        stored.history,
        stored.cover_returns,
        stored.partial_days,
        stored.privileged,
    )


LEDGER_FORMAT = Format(2, _pack, _unpack)


def _row_of(record: Record, root: str) -> _Row:
    finding = record.finding
    row = _Row(
        finding.kind,
        finding.severity,
        record.status,
        finding.reason,
        _shortened(finding.scope, root),
        _name_in(finding.assignment_id),
        finding.import_id is not None,
        (finding.role_id, finding.role_name, finding.role_can_grant),
        (finding.principal_id, finding.principal_name, finding.principal_type),
        (finding.created_by, finding.created_by_name, finding.created_by_type),
        finding.created_on,
        finding.addresses,
        finding.states,
        record.first_seen,
        record.last_seen,
        likely_stack=(finding.likely_stack, finding.likely_stack_reason),
        root_name=finding.root_name,
    )
    if related := finding.related:
        row.related = _Related(
            related.relation, _shortened(related.scope, root), _name_in(related.id), related.created_on, {}
        )
        row.related.rest = _difference(related, _implied_related(row.related, root))
    if isinstance(basis := finding.basis, FixFacts):
        row.basis = _Basis(
            _difference(basis.assignment, _implied_assignment(finding)) if basis.assignment else None,
            [_difference(claim, _implied_claim(finding, position)) for position, claim in enumerate(basis.claims)],
            _difference(basis, FixFacts(assignment=basis.assignment, claims=basis.claims)),
        )
    implied = _implied_finding(finding.id, row, root)
    row.finding = _difference(finding, replace(implied, related=related, basis=basis))
    row.record = _difference(record, _implied_record(row, finding))
    return row


def _record_of(key: str, row: _Row, root: str) -> Record:
    finding = _patched(_implied_finding(key, row, root), row.finding)
    if row.related:
        finding = replace(finding, related=_patched(_implied_related(row.related, root), row.related.rest))
    if stored := row.basis:
        basis = FixFacts(
            assignment=None if stored.assignment is None else _patched(_implied_assignment(finding), stored.assignment),
            claims=tuple(
                _patched(_implied_claim(finding, position), rest) for position, rest in enumerate(stored.claims)
            ),
        )
        finding = replace(finding, basis=_patched(basis, stored.rest))
    return _patched(_implied_record(row, finding), row.record)


def _implied_finding(key: str, row: _Row, root: str) -> Finding:
    scope = _in_full(row.scope, root)
    assignment_id = row.name and ids.id_at(scope, row.name)
    return Finding(
        id=key,
        kind=row.kind,
        severity=row.severity,
        reason=row.reason,
        addresses=row.addresses,
        states=row.states,
        assignment_id=assignment_id,
        import_id=assignment_id if row.is_importable else None,
        scope=scope,
        role_id=row.role[0],
        role_name=row.role[1],
        role_can_grant=row.role[2],
        principal_id=row.principal[0],
        principal_name=row.principal[1],
        principal_type=row.principal[2],
        created_on=row.created_on,
        created_by=row.creator[0],
        created_by_name=row.creator[1],
        created_by_type=row.creator[2],
        likely_stack=row.likely_stack[0],
        likely_stack_reason=row.likely_stack[1],
        root_name=row.root_name,
    )


def _implied_record(row: _Row, finding: Finding) -> Record:
    first, last = row.first_seen, row.last_seen
    return Record(
        finding=finding, status=row.status, first_seen=first, last_seen=last, opened_at=first, changed_at=first
    )


def _implied_related(stored: _Related, root: str) -> Related:
    scope = _in_full(stored.scope, root)
    identifier = stored.name and ids.id_at(scope, stored.name)
    return Related(relation=stored.relation, id=identifier, scope=scope, created_on=stored.created_on)


def _implied_assignment(finding: Finding) -> Assignment:
    return Assignment(
        finding.assignment_id or "",
        _name_in(finding.assignment_id) or "",
        finding.grant,
        finding.scope,
        ids.role_id_at(finding.scope, finding.role_id),
        finding.principal_type,
        finding.description,
        finding.condition or "",
        "2.0" if finding.condition else None,
        finding.created_on,
        finding.created_by,
        finding.created_on,
        updated_by=finding.created_by,
    )


def _implied_claim(finding: Finding, position: int) -> Claim:
    address, state = finding.claims[position] if position < len(finding.addresses) else ("", "")
    return Claim(
        address,
        state,
        ROLE_ASSIGNMENT,
        ClaimType.ASSIGNMENT,
        finding.grant,
        _name_in(finding.related.id if finding.related else finding.assignment_id) or "",
        finding.scope,
        ids.role_id_at(finding.scope, finding.role_id),
        finding.role_name or "",
        principal_type=finding.principal_type or "",
    )


def _name_in(identifier: str | None) -> str | None:
    return ids.last_segment(identifier) if identifier else None


def _shortened(scope: str, root: str) -> str:
    return _ROOT + scope.removeprefix(root) if scope.startswith(root) else scope


def _in_full(scope: str, root: str) -> str:
    return root + scope.removeprefix(_ROOT) if scope.startswith(_ROOT) else scope


def _difference(actual: S, implied: S) -> _Rest:
    if actual == implied:
        return {}
    values = zip(
        actual.__struct_fields__, msgspec.structs.astuple(actual), msgspec.structs.astuple(implied), strict=True
    )
    return {name: value for name, value, other in values if value != other}


def _patched(implied: S, rest: _Rest) -> S:
    """A field that only a later release knows is passed over, as in any other document."""
    if not rest:
        return implied
    types = _field_types(type(implied))
    return replace(
        implied, **{name: msgspec.convert(value, types[name]) for name, value in rest.items() if name in types}
    )


@cache
def _field_types(kind: type[Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(kind)}
