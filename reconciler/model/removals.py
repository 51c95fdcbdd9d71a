"""A removal that a person has set for a later day, at the command line or in an assignment's description."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model import ids, tags
from reconciler.model.changes import key_for
from reconciler.model.end_dates import parse_end
from reconciler.model.findings import Finding, Kind
from reconciler.model.terms import Terms, how_wider, terms_decided, terms_of
from reconciler.model.text import last_moment, shorten

# Terraform wants the grant of the other kinds, so it is no temporary one.
SCHEDULABLE = (Kind.UNMANAGED, Kind.BYPASSES_PIM, Kind.REDUNDANT, Kind.ORPHANED)
REMINDER_AHEAD = timedelta(days=1)
# With spaces and no colon it is prose, as in "do not remove after 2027-01-08".
_REQUEST = re.compile(r"\bremove(?:[-_]after\s*[:=]?|\s+after\s*[:=])\s*", re.IGNORECASE)
_LONGEST_DATE, _MOST_WORDS = 40, 5
_PUNCTUATION = ".,;()[]\"'"
_MORE_THAN_ONE = "the description gives more than one"
_NUMERIC_DATE = re.compile(r"\b\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?!\d)")
# What may move the end if it follows at once: more numbers, a starting point, and after a time of day its zone.
_GOES_ON = re.compile(r"[ (]+(?:(?:at|and|plus) +|[-+] *)?\d| +(?:after|from)\b", re.IGNORECASE)
_ZONE = re.compile(r"[ (]+(?!(?:UTC|GMT)\b(?! *[-+]\d))\w", re.IGNORECASE)
_BARE_CLOCK = re.compile(r"[ T]\d\d:\d\d(?::\d\d)?$")


class RemovalEnd(Struct, frozen=True):
    """How a scheduled removal stopped applying. It is `over` where the finding's own ending says all."""

    how: Literal["cancelled", "lapsed", "over"]
    at: datetime
    detail: str = ""
    by: str | None = None


class ScheduledRemoval(Struct, frozen=True, kw_only=True, omit_defaults=True):
    due: datetime
    reason: str
    by: str | None
    at: datetime
    from_description: bool = False
    # The assignment as it was then: its terms, a digest of its description, and the time that this asked for.
    terms: Terms
    description: str
    asked: datetime | None = None
    ended: RemovalEnd | None = None

    def __str__(self) -> str:
        who = "as its description asks" if self.from_description else f"by {self.by}: {self.reason}"
        return f"after {last_moment(self.due)}, {who}"

    @property
    def key(self) -> str:
        """Names its reminder. It holds no finding id, which changes with the kind."""
        return f"scheduled {self.terms.name} {self.at.isoformat()} {self.due.isoformat()}"

    def promised(self, reminded_at: datetime) -> datetime:
        """When it may be removed. After a late reminder, people still get time to put it off."""
        return max(self.due, reminded_at + min(REMINDER_AHEAD, self.due - self.at) / 2)

    def how_changed(self, finding: Finding) -> str | None:
        """Why it no longer applies to the finding's assignment, if it does not."""
        if finding.kind not in SCHEDULABLE:
            return f"it is {finding.kind} now"
        now = terms_of(finding)
        if how := how_wider(self.terms, now):
            return how
        if now.condition != self.terms.condition:
            return "its condition was changed"
        if self.from_description and time_asked(finding) != self.asked:
            return "its description no longer gives that date"
        # Words beside an unchanged date may take it back.
        return None if self.has_description(finding.description) else "its description was changed"

    def has_description(self, text: str | None) -> bool:
        return description_digest(text) == self.description


def removal_of(finding: Finding, due: datetime, reason: str, by: str | None, now: datetime) -> ScheduledRemoval:
    terms, description = terms_decided(finding), description_digest(finding.description)
    return ScheduledRemoval(
        due=due, reason=reason, by=by, at=now, terms=terms, description=description, asked=time_asked(finding)
    )


def asked_by_description(finding: Finding, now: datetime) -> ScheduledRemoval | None:
    if not (asked := time_asked(finding)):
        return None
    # A date that had passed before anyone saw it still gets its reminder.
    due = asked if asked > now else now + REMINDER_AHEAD
    reason = tags.without_tag(finding.description) or ""
    return replace(removal_of(finding, due, reason, None, now), from_description=True)


def time_asked(finding: Finding) -> datetime | None:
    answer = read_request(finding)
    return answer if isinstance(answer, datetime) else None


def read_request(finding: Finding) -> datetime | str | None:
    """The time that `remove-after` in its description gives, or why that is ignored. None where it has none."""
    if not finding.description or finding.kind not in SCHEDULABLE or not ids.is_assignment(finding.assignment_id or ""):
        return None
    answers = {_time_in(text, finding.created_on) for text in _REQUEST.split(finding.description)[1:]}
    return _MORE_THAN_ONE if len(answers) > 1 else next(iter(answers), None)


def _time_in(text: str, created_on: datetime | None) -> datetime | str:
    """A duration counts from when the assignment was made. An earlier date is a typo, or was restored with it."""
    if created_on is None:
        return "it is not known when the assignment was made"
    stops, problems = [word.end() for word in re.finditer(r"\S+", text[:_LONGEST_DATE])][:_MOST_WORDS] or [0], []
    # Other text may follow the date, so the longest start that is one counts.
    for stop in reversed(stops):
        start = text[:stop].rstrip(_PUNCTUATION)
        given = " ".join(start.split()).strip(_PUNCTUATION)
        try:
            end = _end_in(given, created_on)
        except ValueError as error:
            problems.append(f"{shorten(given, _LONGEST_DATE)!r}: {error}")
        else:
            return _doubt_in(text[len(start) :], given, end) or end
    return problems[-1]


def _doubt_in(rest: str, given: str, end: datetime) -> str | None:
    """Why the text after a date may mean a later one."""
    if _GOES_ON.match(rest) or (_BARE_CLOCK.search(given) and _ZONE.match(rest)):
        return f"what follows {given!r} may belong to it: give a date, or a time in UTC, and then a comma"
    for other in _NUMERIC_DATE.findall(rest):
        for day_first in (True, False):
            with suppress(ValueError):
                parse_end(other, end, day_first)
                return _MORE_THAN_ONE
    return None


def _end_in(text: str, created_on: datetime) -> datetime:
    if re.fullmatch(r"[\d.]*( *[sm])?", text, re.IGNORECASE) and text.count(".") < 2:
        # A ticket's number would pass for a spreadsheet's count of days, and `3m` for months.
        raise ValueError("give a date such as 2027-03-31, or hours or days such as 8h or 30d")
    return parse_end(text, created_on, too_early="that is before the assignment was made")


def description_digest(text: str | None) -> str:
    return key_for(tags.without_tag(text) or "")
