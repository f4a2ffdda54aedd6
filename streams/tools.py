"""Sending records to the topics and watching them, as any outside program would."""

import time
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

from kafka import TopicPartition

from dateline.errors import DatelineError
from dateline.files.formats import Format
from dateline.files.import_report import ImportReport
from dateline.files.reading import read_records
from dateline.kafka.cluster import connect, consuming, fetch
from dateline.kafka.sending import send
from dateline.records.events import Article, Click
from dateline.records.messages import article_message, click_message
from dateline.records.times import SECOND
from dateline.settings import LayoutSettings, Settings


def produce(
    settings: Settings, paths: list[Path], kind: Format, options: LayoutSettings, speed: float
) -> tuple[int, ImportReport]:
    """Send the articles, then the clicks in time order. Return how many, and what was not sent."""
    report = ImportReport()
    records = list(read_records(paths, kind, options, report, live=True))
    if articles := [record for record in records if isinstance(record, Article)]:
        send(
            settings,
            settings.articles_topic,
            map(article_message, articles),
            len(articles),
            own=True,
        )
    if clicks := [record for record in records if isinstance(record, Click)]:
        clicks.sort(key=attrgetter("timestamp", "user_id"))
        paced = _paced(clicks, speed) if speed else clicks
        send(settings, settings.clicks_topic, map(click_message, paced), len(clicks), own=True)
    return len(articles) + len(clicks), report


def tail(settings: Settings, topic: str, last: int | None) -> Iterator[bytes]:
    """Follow a topic, from the `last` records of each partition, or else from its beginning."""
    with connect(settings) as cluster:
        found = cluster.find(topic).get(topic)
    if not found:
        raise DatelineError(f"there is no topic {topic} yet. Start a worker first.")
    with consuming(settings) as consumer:
        partitions = [TopicPartition(topic, number) for number in range(found.partitions)]
        consumer.assign(partitions)
        ends = consumer.end_offsets(partitions)
        for partition, first in consumer.beginning_offsets(partitions).items():
            consumer.seek(partition, first if last is None else max(first, ends[partition] - last))
        for record in consumer:
            yield record.value or b""


class TopicReader:
    """Reads a topic from its beginning, and each time as far as it then reaches."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._settings, self._topic = settings, topic
        self._reached: dict[tuple[str, int], int] = {}  # By the topic's id, and partition.

    def new_records(self, create: bool = False) -> Iterator[tuple[Any, str]]:
        """Each with the topic's id."""
        with connect(self._settings) as cluster:
            if create:
                cluster.create_missing(self._topic)
            if not (found := cluster.find(self._topic).get(self._topic)):
                return
            ends = cluster.ends(self._topic, committed=True)
        for number, end in enumerate(ends):
            if (start := self._reached.get((found.topic_id, number), 0)) < end:
                with consuming(self._settings) as consumer:
                    for records in fetch(consumer, TopicPartition(self._topic, number), start, end):
                        yield from ((record, found.topic_id) for record in records)
                self._reached[found.topic_id, number] = end


def _paced(clicks: list[Click], speed: float) -> Iterator[Click]:
    started = time.monotonic()
    for click in clicks:
        due = started + (click.timestamp - clicks[0].timestamp) / SECOND / speed
        if (early := due - time.monotonic()) > 0:
            time.sleep(early)
        yield click
