"""Dates as a person types them or a spreadsheet saves them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from reconciler.model.text import last_moment, parse_duration
from reconciler.model.times import parse_time

_MIDNIGHT = re.compile(r"[ T,]+(?:0?0:00(?::00)?(?:\.0+)?|12:00(?::00)?\s*AM)$", re.IGNORECASE)
_DURATION = re.compile(r"[\d.]+ *[smhdw]", re.IGNORECASE)
_CLOCK = re.compile(r"[ ,]+(\d\d?):(\d\d)(?::(\d\d))?\s*([AP]M)?$", re.IGNORECASE)
_NUMBERS = re.compile(r"(\d{1,4})\s*([-/.\u5e74\ub144])\s*(\d{1,2})\s*[-/.\u6708\uc6d4]\s*(\d{1,4})\s*[.\u65e5\uc77c]?")
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
# A spreadsheet's own count of days, which shows where a cell has lost its format.
_SERIAL, _DAY_ZERO = re.compile(r"[4-7]\d{4}(?:\.\d+)?"), datetime(1899, 12, 30, tzinfo=UTC)
_HOW = "give a date such as 2027-03-31, or a duration such as 30d"


def parse_end(
    text: str, now: datetime, day_first: bool | None = None, too_early: str = "that is not in the future"
) -> datetime:
    """A bare date includes that day. Raises ValueError."""
    text = text.strip()
    try:
        if _DURATION.fullmatch(text):
            end = now + parse_duration(text)
        elif day := _day(_MIDNIGHT.sub("", text), day_first, now.year):
            end = day + timedelta(days=1)
        else:
            end = parse_time(text) or now
    except _AmbiguousError:
        raise
    except (ValueError, OverflowError):
        raise ValueError(_HOW) from None
    if end <= now:
        raise ValueError(too_early)
    return end


def over_a_year(end: datetime, now: datetime) -> str | None:
    """How far off an end is, if that is far enough to be a slip of the hand, as 2207 is for 2027."""
    # The same day next year, which is included, is not.
    days = (end - now) / timedelta(days=1)
    if days <= 367:
        return None
    return f"{last_moment(end)} is {f'{days / 365.25:,.0f} years' if days > 730 else 'more than a year'} from now"


def parse_bound(text: str, now: datetime, *, is_end: bool) -> datetime:
    """Of a span in the past. A duration counts back from now, and a bare date includes that day. Raises ValueError."""
    text = text.strip()
    try:
        if _DURATION.fullmatch(text):
            return now - parse_duration(text)
        if day := _day(text, None, 0):
            return day + timedelta(days=is_end)
        if moment := parse_time(text):
            return moment
    except _AmbiguousError:
        raise
    except (ValueError, OverflowError):
        pass
    raise ValueError(_HOW)


def in_iso_form(text: str) -> str:
    """A time that can be read only one way. Any other text comes back as it is."""
    clock = _CLOCK.search(text)
    with suppress(ValueError, OverflowError):
        if day := _day(text[: clock.start()] if clock else text, None, 0):
            hour, minute, second, half = clock.groups("") if clock else ("0", "0", "", "")
            hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
            return (day + timedelta(hours=hours, minutes=int(minute), seconds=int(second or 0))).isoformat()
    return text


def is_day_first(texts: Iterable[str]) -> bool | None:
    """What the dates of one file show of its order. None where they show nothing, or both."""
    found = (_NUMBERS.fullmatch(_MIDNIGHT.sub("", each.strip())) for each in texts)
    pairs = [(int(each[1]), int(each[3])) for each in found if each and len(each[1]) < 3]
    orders = {first > 12 for first, second in pairs if (first > 12) != (second > 12)}
    return orders.pop() if len(orders) == 1 else None


class _AmbiguousError(ValueError):
    pass


def _day(text: str, day_first: bool | None, this_year: int) -> datetime | None:
    if _SERIAL.fullmatch(text):
        return _DAY_ZERO + timedelta(seconds=round(float(text) * 86_400))
    if found := _NUMBERS.fullmatch(text):
        first, second, last = int(found[1]), int(found[3]), int(found[4])
        if len(found[1]) == 4:
            return datetime(first, second, last, tzinfo=UTC)
        if found[2] != "." and len(found[4]) == 2 and second <= 12 and this_year % 100 <= first < last <= 31:
            raise _AmbiguousError(f"its year could be first or last: {_HOW}")
        if found[2] == "." or first > 12 or second > 12 or first == second:
            day_first = second <= 12 or found[2] == "."
        if day_first is None:
            raise _AmbiguousError(f"its day and month could be either way round: {_HOW}")
        day, month = (first, second) if day_first else (second, first)
        return datetime(last + 2000 * (last < 100), month, day, tzinfo=UTC)
    for pattern in _WITH_MONTH_NAME:
        with suppress(ValueError):
            return datetime.strptime(" ".join(re.split(r"[\s,./-]+", text)), pattern).replace(tzinfo=UTC)
    return None
