"""Tells a pipeline's grants whose state was not read from drift.

A service principal that has made several grants, of which no state has any, most likely runs Terraform on a state that
the scan was not given.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from reconciler.model.coverage import Coverage
from reconciler.model.findings import Finding, Kind
from reconciler.model.principal_types import SERVICE_PRINCIPAL, USER, base_type
from reconciler.rules.evidence import Lookups
from reconciler.rules.matching import MatchedReading

_SEVERAL = 2
_IN_NO_STATE = (Kind.UNMANAGED, Kind.REDUNDANT, Kind.BYPASSES_PIM)


def creators_in_state(matched: MatchedReading, lookups: Lookups) -> tuple[str, ...]:
    """Who made the assignments that a state holds, without those who are known to be people."""
    owners, known = matched.owners, lookups.directory.known
    creators = {each.created_by for each in matched.judged if each.id in owners}
    return tuple(sorted(each for each in creators if each and not (each in known and known[each].type == USER)))


def missing_states(findings: Iterable[Finding], scopes: Iterable[Coverage]) -> dict[str, str]:
    """By the id of each such service principal, a sentence that says so."""
    in_state: set[str] = set()
    for scope in scopes:
        if scope.creators_in_state is None and scope.managed:
            return {}
        in_state.update(scope.creators_in_state or ())
    made = [each for each in findings if _is_by_a_program(each) and each.created_by not in in_state]
    names = {each.created_by: each.creator for each in made}
    return {
        creator: (
            f"The service principal {names[creator]} made {number:,} grants that are in no state, and none that is in "
            "one. Its Terraform state is probably missing from states.sources."
        )
        for creator, number in Counter(each.created_by for each in made).items()
        if creator and number >= _SEVERAL
    }


def with_missing_state(finding: Finding, by_creator: Mapping[str, str]) -> Finding:
    sentence = by_creator.get(finding.created_by or "")
    return replace(finding, missing_state=sentence) if sentence and _is_by_a_program(finding) else finding


def _is_by_a_program(finding: Finding) -> bool:
    return finding.kind in _IN_NO_STATE and base_type(finding.created_by_type) == SERVICE_PRINCIPAL
