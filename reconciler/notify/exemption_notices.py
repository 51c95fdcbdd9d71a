"""What alerts say about exemptions that are about to expire, or have: one line, however many there are."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

from msgspec import Struct

from reconciler.model import shell
from reconciler.model.alerts import Notice
from reconciler.model.exemption_names import ExemptionNames, is_due
from reconciler.model.settings import Exemption
from reconciler.model.teams import TeamFinder
from reconciler.model.text import counted, shorten
from reconciler.rules.exemptions import is_expired

_LONGEST_NAME, _LONGEST_LIST = 200, 1000


class Expiry(Struct, frozen=True, order=True):
    last_day: date
    name: str
    # What it is about, so that it is sent once.
    key: str
    has_passed: bool
    team: str | None


def expiries(exemptions: Sequence[Exemption], names: ExemptionNames, teams: TeamFinder, now: datetime) -> list[Expiry]:
    # Of two for the same grants, the one that lasts longer counts.
    longest = {each.label: each for each in sorted(exemptions, key=lambda each: each.expires or date.max)}
    found = []
    for label, each in longest.items():
        if each.expires and is_due(each, now):
            has_passed = is_expired(each, now)
            key = f"exemption {label}" if has_passed else f"exemption {label} until {each.expires}"
            found.append(Expiry(each.expires, names.of(each), key, has_passed, names.team_of(each, teams)))
    return sorted(found)


def of_expiries(unsent: Sequence[Expiry], store: str) -> Iterator[Notice]:
    for has_passed, one, many in ((False, "expires soon", "expire soon"), (True, "has expired", "have expired")):
        if chosen := [each for each in unsent if each.has_passed is has_passed]:
            title = f"An exemption {one}" if len(chosen) == 1 else f"{counted(len(chosen), 'exemption')} {many}"
            text = f"{_in_one_line(chosen)}. To list, renew or prune exemptions:"
            yield Notice(tuple(each.key for each in chosen), title, text, shell.own_command(store, "exemptions"))


def _in_one_line(chosen: Sequence[Expiry]) -> str:
    line, day = "", None
    for position, each in enumerate(chosen):
        start = "; " if each.last_day == day else f"{'. ' if line else ''}Last day {each.last_day}: "
        longer, day = line + start + shorten(each.name, _LONGEST_NAME), each.last_day
        if len(longer) > _LONGEST_LIST:
            return f"{line}; and {len(chosen) - position:,} more"
        line = longer
    return line
