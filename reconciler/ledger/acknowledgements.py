"""Which acknowledgements silence a finding, and which keep an assignment from being changed."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from reconciler.model import ids
from reconciler.model.changes import key_for
from reconciler.model.findings import Finding, Kind
from reconciler.model.ledger import Acknowledgement, Record
from reconciler.model.terms import grant_digest, how_wider, terms_of
from reconciler.rules.describe import id_for_assignment

ADOPTED = "adopted"


def in_force(noted: Mapping[str, Acknowledgement], now: datetime) -> dict[str, Acknowledgement]:
    return {key: each for key, each in noted.items() if each.until > now}


def outgrown(noted: Mapping[str, Acknowledgement], records: Mapping[str, Record]) -> dict[str, str]:
    """By finding id: how the grant has widened since it was acknowledged. It is alerted again, and stays protected."""
    found = {key: _how_outgrown(each, records[key]) for key, each in noted.items() if key in records}
    return {key: how for key, how in found.items() if how}


def covering(noted: Mapping[str, Acknowledgement], records: Mapping[str, Record]) -> dict[str, Acknowledgement]:
    """The acknowledgements that silence their findings, because the grant has not widened since."""
    wider = outgrown(noted, records)
    return {key: each for key, each in noted.items() if key not in wider}


def _how_outgrown(noted: Acknowledgement, record: Record) -> str | None:
    if noted.terms:
        return how_wider(noted.terms, terms_of(record.finding))
    return "it has changed" if record.changed_at and record.changed_at > noted.at else None


def ids_sharing_assignment(finding: Finding) -> set[str]:
    """The finding's id, and those that its assignment would have as a finding of another kind."""
    if not finding.assignment_id or not ids.is_assignment(finding.assignment_id):
        return {finding.id}
    scope, name = ids.normalize(finding.scope), ids.last_segment(finding.assignment_id)
    return {finding.id, *(id_for_assignment(kind, scope, name) for kind in Kind)}


class AcknowledgementIndex:
    """Those in force, to be looked up for many findings."""

    def __init__(self, noted: Mapping[str, Acknowledgement], now: datetime) -> None:
        self._lasting = in_force(noted, now)
        # By the digest of their grant, and by their assignment's GUID. Earlier releases kept neither.
        self._by_subject: dict[str, list[str]] = defaultdict(list)
        self._has_unnamed = any(not each.terms for each in self._lasting.values())
        for key, each in self._lasting.items():
            for subject in filter(None, (each.terms.grant, each.terms.name) if each.terms else ()):
                self._by_subject[subject].append(key)

    def concerning(self, finding: Finding) -> dict[str, Acknowledgement]:
        """By finding id: its own, and those from when its grant had another kind of finding, or another id."""
        if not self._lasting:
            return {}
        subjects = (grant_digest(finding), ids.last_segment(finding.assignment_id or ""))
        keys = [finding.id, *(key for subject in subjects for key in self._by_subject.get(subject, ()))]
        keys += ids_sharing_assignment(finding) if self._has_unnamed else ()
        return {key: self._lasting[key] for key in keys if key in self._lasting}


def by_finding_and_grant(noted: Mapping[str, Acknowledgement], now: datetime) -> dict[str, Acknowledgement]:
    """Those in force, for `holding_back`. Each is also filed under its grant, which may come back under a new id."""
    lasting = in_force(noted, now)
    longest_last = sorted(lasting.values(), key=lambda each: each.until)
    return lasting | {each.terms.grant: each for each in longest_last if each.terms}


def holding_back(finding: Finding, noted: Mapping[str, Acknowledgement], now: datetime) -> Acknowledgement | None:
    """The longest acknowledgement that keeps its assignment from being changed, whatever kind it was made for."""
    if not noted:
        return None
    found = {key: noted[key] for key in (*ids_sharing_assignment(finding), key_for(finding.grant)) if key in noted}
    return max(in_force(found, now).values(), key=lambda each: each.until, default=None)


def keeping(record: Record, kept: Mapping[str, Acknowledgement], now: datetime) -> Acknowledgement | None:
    """An adoption or exemption that has not taken effect yet. One has, if the finding was resolved after it.

    `kept` is as `by_finding_and_grant` gives it.
    """
    noted = holding_back(record.finding, kept, now)
    if noted and noted.reason == ADOPTED and record.finding.kind is Kind.ORPHANED:
        # Its principal has been deleted since, so there is no access left to adopt.
        return None
    if noted and ids_sharing_assignment(record.finding).isdisjoint(kept):
        # It was made again under a new id. The code that was written declares the grant, whatever its id.
        is_applied = record.once_claimed or record.finding.kind in (Kind.REPLACED, Kind.BLOCKS_CREATE)
        return noted if noted.reason == ADOPTED and not is_applied else None
    has_reopened = noted and record.opened_at and record.first_seen <= noted.at < record.opened_at
    # A finding also opens anew when it settles or changes its kind. An adoption that was applied leaves a claim.
    awaits_its_apply = noted and noted.reason == ADOPTED and not record.once_claimed
    return None if has_reopened and not awaits_its_apply else noted
