"""Small pieces of wording that every output shares."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, time, timedelta

# Control characters, line separators and direction overrides: each can make text pose as something else.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) *([smhdw])")
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST = timedelta(days=36500)


def one_line(text: str) -> str:
    return text if text.isprintable() else _UNPRINTABLE.sub(" ", text)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def last_moment(end: datetime) -> str:
    """An end as a person gave it. A day that is included ends at the next midnight."""
    is_midnight = end.astimezone(UTC).time() == time()
    return f"{end.astimezone(UTC) - timedelta(days=1):%Y-%m-%d}" if is_midnight else minute(end)


def minute(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def span(duration: timedelta) -> str:
    seconds = max(int(duration.total_seconds()), 0)
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size or seconds == size:
            return counted(seconds // size, unit)
    return counted(seconds, "second")


def parse_duration(text: str) -> timedelta:
    if text.strip() == "0":
        return timedelta()
    found = _DURATION.fullmatch(text.strip().lower())
    seconds = float(found[1]) * _SECONDS[found[2]] if found else None
    if seconds is None or seconds > _LONGEST.total_seconds():
        raise ValueError(f'{text!r} is not a duration such as "90s", "5m", "12h" or "7d"')
    return timedelta(seconds=seconds)


def tallied(names: Iterable[str]) -> str:
    """Such as "2 unmanaged, 1 missing", with the most common first."""
    return ", ".join(f"{number:,} {name}" for name, number in Counter(names).most_common())
