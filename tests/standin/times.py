"""Times as ARM writes them."""

import re
from datetime import UTC, datetime, timedelta

DURATION = re.compile(r"P(?:(?P<days>\d+)D)?(?:T(?:(?P<hours>\d+)H)?(?:(?P<minutes>\d+)M)?(?:(?P<seconds>\d+)S)?)?")


def stamp(moment):
    """Seven decimals, which not every parser accepts."""
    return moment and moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "0Z")


def trimmed_stamp(moment):
    """PIM drops trailing zeros, so the decimals vary."""
    return moment and re.sub(r"\.?0*Z", "Z", stamp(moment), count=1)


def as_time(value):
    if isinstance(value, str):
        value = datetime.fromisoformat(value)
    return value and (value if value.tzinfo else value.replace(tzinfo=UTC))


def as_duration(value):
    """From a timedelta, seconds or ISO 8601."""
    if isinstance(value, str):
        return timedelta(**{unit: int(count) for unit, count in DURATION.fullmatch(value).groupdict("0").items()})
    return value if isinstance(value, timedelta) else timedelta(seconds=value)
