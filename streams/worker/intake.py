"""Sorts fetched records into clicks to answer here, clicks to forward, and dead letters."""

import heapq
from operator import attrgetter
from typing import NamedTuple

import msgspec
from aiokafka import ConsumerRecord

from dateline.kafka.cluster import Found
from dateline.kafka.topics import names
from dateline.records.events import Click, ControlRecord, Forget
from dateline.records.log import partition_key
from dateline.records.refusal import RefusedError, SkippedError
from dateline.records.topics import TopicDecoder
from dateline.settings import Settings
from model import wire
from streams.kafka.publisher import Outbox
from streams.worker import metrics
from streams.worker.readers import ReaderTable
from streams.worker.slices import Slices


class Sorted(NamedTuple):
    clicks: list[Click]  # Merged by time, each partition's in its own order.
    control: list[Forget | ControlRecord]


class Intake:
    def __init__(self, settings: Settings, found: dict[str, Found], readers: ReaderTable) -> None:
        self._topics, self._decoder = names(settings), TopicDecoder(settings)
        self._found, self._readers = found, readers
        # With another partition count, a click's partition and its reader's are assigned apart.
        # Then all are forwarded, so that no click can overtake another on the same route.
        self._aligned = found[self._topics.clicks].partitions == readers.partitions

    def sort(self, slices: Slices, outbox: Outbox) -> Sorted:
        runs, control = [], []
        for (topic, partition), records in slices.records.items():
            run, topic_id = [], self._found[topic].topic_id
            key = partition_key(topic_id, partition)
            for record in records:
                try:
                    if topic == self._topics.clicks:
                        click = self._decoder.click(record, key)
                        if self._stays(click, partition, outbox):
                            run.append(click)
                    elif topic == self._topics.forwarded:
                        run.append(wire.unpack_click(record.value))
                    # Every worker follows the other two. Their owner alone reports what is wrong.
                    elif topic == self._topics.articles:
                        self._decoder.article(record, topic_id)
                    else:
                        control.append(self._decoder.control(record, topic_id))
                except SkippedError:
                    metrics.SKIPPED.inc()
                except RefusedError as refusal:
                    self._refuse(record, refusal, outbox)
            runs.append(run)
        return Sorted(list(heapq.merge(*runs, key=attrgetter("time"))), control)

    def _stays(self, click: Click, partition: int, outbox: Outbox) -> bool:
        if not click.consent:
            return True
        home = self._readers.home(click.user_id)
        click.route |= home
        if home == partition and self._aligned and self._readers.holds(home):
            return True
        outbox[self._topics.forwarded, home].append((None, wire.pack(click), []))
        metrics.FORWARDED.inc()
        return False

    def _refuse(self, record: ConsumerRecord, refusal: RefusedError, outbox: Outbox) -> None:
        letter = {
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "code": refusal.code,
            "reason": str(refusal),
        }
        outbox[self._topics.dead_letters, 0].append((None, msgspec.json.encode(letter), []))
        metrics.DEAD_LETTERS.labels(refusal.code).inc()
