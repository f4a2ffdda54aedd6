"""Inside Dateline a time is a whole number of microseconds since 1970, UTC."""

import time
from datetime import UTC, date, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def to_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _TICK


def start_of(day: date) -> int:
    return (day - _EPOCH.date()).days * DAY


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK
