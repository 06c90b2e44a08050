"""Times are whole UTC seconds, spelt one way, so that text order is time order."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

Time = str
END_OF_TIME: Time = "9999-12-31T23:59:59Z"

_TIME = re.compile(r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z")
_DURATION = re.compile(r"(-?)" + "".join(rf"(?:([0-9]{{1,5}}){unit})?" for unit in "wdhms"))
_MAX_DURATION = timedelta(days=36_600)


def time_of(moment: datetime) -> Time:
    """
    >>> time_of(datetime.fromisoformat("2031-03-01T19:00:00.9+01:00"))
    '2031-03-01T18:00:00Z'
    """
    if moment.tzinfo is None:
        raise ValueError(f"{moment} names no time zone")
    if not 1001 <= moment.year <= 9000:
        raise ValueError(f"the year {moment.year} is outside 1001 to 9000")
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@lru_cache(maxsize=4096)
def instant(time: Time) -> datetime:
    """Raises ValueError for any spelling but the ledger's."""
    if not _TIME.fullmatch(time):
        raise ValueError(f"{time[:40]!r} is not a time like 2031-03-01T18:00:00Z")
    moment = datetime.fromisoformat(time)
    time_of(moment)
    return moment


def shifted(time: Time, by: timedelta) -> Time:
    return (instant(time) + by).strftime("%Y-%m-%dT%H:%M:%SZ")


@lru_cache(maxsize=256)
def duration(text: str) -> timedelta:
    """
    >>> duration("2d1h"), duration("-30m").total_seconds()
    (datetime.timedelta(days=2, seconds=3600), -1800.0)
    """
    found = _DURATION.fullmatch(text)
    if not found or not any(found.groups()[1:]):
        raise ValueError(f"{text[:40]!r} is not a duration like 7d, 36h or 1d12h")
    weeks, days, hours, minutes, seconds = (int(part or 0) for part in found.groups()[1:])
    length = timedelta(weeks=weeks, days=days, hours=hours, minutes=minutes, seconds=seconds)
    if length > _MAX_DURATION:
        raise ValueError(f"{text} is past the limit of 100 years")
    return -length if found[1] else length
