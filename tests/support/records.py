"""Small logs, written out by hand in the tests."""

from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace

import msgspec

from dateline.records.decoding import decode_article, decode_click
from dateline.records.log import Stamp

MONDAY = datetime(2024, 3, 4, tzinfo=UTC)
_events = count()


def at(minutes):
    return (MONDAY + timedelta(minutes=minutes)).isoformat()


def click_json(user, article, minutes=0, **fields):
    event = {"event_id": f"event-{next(_events)}", "timestamp": at(minutes)}
    return {"user_id": user, "article_id": article, **event, **fields}


def click(*arguments, **fields):
    return decode_click(click_json(*arguments, **fields))


def article(article_id, minutes=None, received_at=0, **fields):
    published = None if minutes is None else at(minutes)
    record = {"article_id": article_id, "published_at": published, **fields}
    return decode_article(record, Stamp(received_at))


def decoded(records, decode):
    """The simulated newsroom's records, as the engine takes them."""
    times = ("timestamp", "published_at")
    return [
        decode(
            {name: value.isoformat() if name in times else value for name, value in record.items()}
        )
        for record in records
    ]


def on_topic(value, key=None, **stamp):
    value = msgspec.json.encode(value) if isinstance(value, dict) else value
    place = {"partition": 0, "offset": 0, "timestamp": 1798623000000, "timestamp_type": 0}
    return SimpleNamespace(value=value, key=key, headers=[], **place | stamp)
