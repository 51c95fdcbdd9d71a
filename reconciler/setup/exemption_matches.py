"""Tells what each exemption matches in Azure now, to decide whether to renew or delete it."""

from collections.abc import Iterator
from dataclasses import replace as replace_field
from functools import cache

from msgspec import UNSET, Struct
from msgspec.structs import replace

from reconciler.model import ids
from reconciler.model.basis import FixFacts
from reconciler.model.coverage import DIRECTORY, Gap
from reconciler.model.exemption_names import ExemptionNames, days_left, id_of, place_of
from reconciler.model.findings import Finding
from reconciler.model.hierarchy import Hierarchy
from reconciler.model.live import Role, Target
from reconciler.model.report import Report
from reconciler.model.settings import Exemption, Settings
from reconciler.model.terms import CAME_BACK, Terms, how_wider, terms_of
from reconciler.rules.exemptions import fits, is_expired, terms_in
from reconciler.scan.scanner import Scanner


class ExemptionMatches(Struct, frozen=True):
    exemption: Exemption
    expired: bool
    # What would be a finding without it.
    findings: list[Finding]
    id: str
    name: str
    days_left: int | None
    # By finding id: how its grant has outgrown what was decided.
    widened: dict[str, str] = {}
    # It is for one assignment, and nothing says how that was when it was exempted.
    terms_unknown: bool = False
    # All that it could match was read, and it matches nothing.
    unused: bool = False


def matches_of(scanner: Scanner, *, is_narrowed: bool) -> tuple[list[ExemptionMatches], list[Gap]]:
    """By a scan without the exemptions, which must record nothing. `is_narrowed`: to less than the settings watch."""
    settings, now = scanner.settings, scanner.clock()
    recorded = [each.finding for ledger in scanner.store.ledgers()[0] for each in ledger.records.values()]
    report = replace_field(scanner, settings=replace(settings, exemptions=())).scan(settings.scopes, with_fixes=False)
    findings = [*report.findings, *report.pending]
    names = ExemptionNames(report.scopes, [*recorded, *findings], scanner.source.known_roles())
    by_name: dict[str, list[Finding]] = {}
    by_grant: dict[ids.Grant, list[Finding]] = {}
    for finding in findings:
        by_name.setdefault(ids.last_segment(finding.assignment_id or ""), []).append(finding)
        by_grant.setdefault(finding.grant, []).append(finding)

    @cache
    def first_exempted(root: str) -> dict[str, Terms]:
        return scanner.store.claim_history(root).read_or_empty([]).exempted

    def decided(exemption: Exemption, finding: Finding) -> Terms | None:
        if exemption.as_decided:
            return terms_in(exemption.as_decided)
        return first_exempted(finding.root).get(ids.last_segment(exemption.assignment or ""))

    found, hierarchy = [], scanner.source.hierarchy(settings.named_groups)[0]
    is_complete = not is_narrowed and not report.gaps and all(each.subject == DIRECTORY for each in report.not_read)
    for exemption in settings.exemptions:
        candidates = by_name.get(ids.last_segment(exemption.assignment), []) if exemption.assignment else findings
        answers = [(each, _fits(exemption, each, hierarchy)) for each in candidates]
        matched = [each for each, answer in answers if answer]
        terms = [(each, decided(exemption, each)) for each in matched if exemption.assignment]
        widened = {each.id: how for each, then in terms if then and (how := how_wider(then, terms_of(each)))}
        if not matched:
            widened |= {each.id: CAME_BACK for grant in _grant_named(exemption) for each in by_grant.get(grant, ())}
        may_match = bool(widened) or any(answer is not False for _, answer in answers)
        found.append(
            ExemptionMatches(
                exemption,
                is_expired(exemption, now),
                [replace(each, basis=UNSET) for each in matched],
                id_of(exemption),
                names.of(exemption),
                days_left(exemption, now),
                widened,
                terms_unknown=any(then is None for _, then in terms),
                unused=is_complete and not may_match and _was_read(exemption, report, settings, hierarchy),
            )
        )
    return found, report.gaps


def _grant_named(exemption: Exemption) -> Iterator[ids.Grant]:
    if exemption.assignment and exemption.role and exemption.principal and (scope := place_of(exemption)):
        yield ids.grant_of(scope, exemption.role, exemption.principal)


def _was_read(exemption: Exemption, report: Report, settings: Settings, hierarchy: Hierarchy) -> bool:
    """Another app or pipeline may use the same file for other scopes."""
    if not (scope := place_of(exemption)):
        return bool(report.scopes)
    normalized = ids.normalize(scope)
    if ids.is_subscription(ids.root_of(normalized)):
        return any(Target(each.scope).judges(normalized) for each in report.scopes)
    return hierarchy.within(scope, settings.scopes) is True


def _fits(exemption: Exemption, finding: Finding, hierarchy: Hierarchy) -> bool | None:
    holder = finding.basis.holder if isinstance(finding.basis, FixFacts) else None
    role = Role(finding.role_name) if finding.role_name else None
    return holder is not None and fits(exemption, holder, role, hierarchy)
