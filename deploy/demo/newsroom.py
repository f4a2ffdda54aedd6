"""A simulated newsroom. The towns are real; the stories and the readers are made up.

Stories fade within hours. Readers favour their own town, then their region, and one section.
"""

import random
from bisect import bisect
from collections.abc import Iterator
from datetime import datetime, timedelta
from math import exp
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

Record = dict[str, Any]

TOWNS = {
    "Trondheim": "Trøndelag",
    "Steinkjer": "Trøndelag",
    "Røros": "Trøndelag",
    "Bergen": "Vestland",
    "Voss": "Vestland",
    "Førde": "Vestland",
    "Tromsø": "Troms",
    "Harstad": "Troms",
    "Bodø": "Nordland",
    "Narvik": "Nordland",
}
# For each section: who, does what.
_HEADLINES = {
    "sport": (
        ("{} handball team", "Teenage skier from {}", "{} football club", "Veteran {} rower"),
        ("wins the regional title", "signs a new coach", "loses in the final", "sets a record"),
    ),
    "politics": (
        ("{} council", "Mayor of {}", "Opposition in {}", "{} planning board"),
        ("backs a new school", "rejects the budget", "delays the hospital", "wants lower tolls"),
    ),
    "traffic": (
        ("Main road to {}", "{} airport", "Railway line to {}", "Tunnel outside {}"),
        ("is closed by snow", "reopens after repairs", "faces long delays", "gets an upgrade"),
    ),
    "business": (
        ("{} bakery", "Start-up in {}", "Largest employer in {}", "{} hotel"),
        ("hires forty people", "doubles its sales", "finds a new owner", "warns of job cuts"),
    ),
    "culture": (
        ("{} jazz festival", "Theatre in {}", "{} museum", "Youth choir from {}"),
        ("sells out in a day", "wins a national prize", "turns fifty", "plans a winter tour"),
    ),
}
_QUARTER = timedelta(minutes=15)
_FADE = timedelta(hours=2)


class _Story(NamedTuple):
    record: Record
    appeal: float


class _Reader(NamedTuple):
    user_id: str
    town: str
    section: str


class Newsroom:
    """Publishes a story every quarter of an hour, from `start` to `end`."""

    def __init__(self, start: datetime, end: datetime, seed: int = 1, readers: int = 1500) -> None:
        self._random = pick = random.Random(seed)
        self._events = 0
        self._readers = [
            _Reader(f"u{number}", pick.choice(list(TOWNS)), pick.choice(list(_HEADLINES)))
            for number in range(readers)
        ]
        self._stories = [
            self._story(f"a{number}", start + number * _QUARTER)
            for number in range((end - start) // _QUARTER + 1)
        ]
        self.articles = [story.record for story in self._stories]

    def publish(self, time: datetime) -> Record:
        """One more story, after those."""
        self._stories.append(story := self._story(f"a{len(self._stories)}", time))
        self.articles.append(story.record)
        return story.record

    def clicks(self, start: datetime, end: datetime, sessions_an_hour: int = 80) -> list[Record]:
        """The clicks between two times, in order."""
        clicks = []
        for _ in range(round((end - start) / timedelta(hours=1) * sessions_an_hour)):
            time = start + (end - start) * self._random.random()
            for click in self.session(time):
                if time < end:
                    clicks.append(click | {"timestamp": time})
                time += timedelta(seconds=self._random.randint(20, 240))
        return sorted(clicks, key=lambda click: click["timestamp"])

    def session(self, time: datetime) -> Iterator[Record]:
        """One reader's session, as clicks with no timestamp."""
        reader = self._random.choice(self._readers)
        first, last = (
            bisect(self._stories, moment, key=lambda story: story.record["published_at"])
            for moment in (time - 5 * _FADE, time)
        )
        recent = self._stories[first:last]
        ages = ((story, (time - story.record["published_at"]) / _FADE) for story in recent)
        weights = {
            story.record["article_id"]: story.appeal * exp(-age) * _liking(reader, story.record)
            for story, age in ages
        }
        for _ in range(min(len(weights), self._random.choice((1, 2, 2, 3, 3, 4, 5)))):
            [article_id] = self._random.choices(list(weights), list(weights.values()))
            del weights[article_id]
            self._events += 1
            yield {
                "user_id": reader.user_id,
                "article_id": article_id,
                "event_id": f"e{self._events}",
                "location": {"city": reader.town, "region": TOWNS[reader.town], "country": "NO"},
            }

    def _story(self, article_id: str, time: datetime) -> _Story:
        pick = self._random.choice
        town, section = pick(list(TOWNS)), pick(list(_HEADLINES))
        who, what = map(pick, _HEADLINES[section])
        record = {
            "article_id": article_id,
            "title": f"{who.format(town)} {what}",
            "category": section,
            "published_at": time,
            "places": [town, TOWNS[town]],
        }
        return _Story(record, self._random.lognormvariate(0, 0.6))


def write_records(path: Path, records: list[Record]) -> Path:
    path.write_bytes(msgspec.json.Encoder().encode_lines(records))
    return path


def _liking(reader: _Reader, article: Record) -> float:
    town, region = article["places"]
    nearness = 15 if town == reader.town else 4 if region == TOWNS[reader.town] else 1
    return nearness * (4 if article["category"] == reader.section else 1)
