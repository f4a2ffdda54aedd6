"""A broker and a deployment to send a data set through."""

import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import polars as pl
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks.data import Data
from dateline.records.messages import article_message, click_message
from deploy.broker import Broker
from deploy.local import Deployment, Worker
from deploy.processes import free_port
from model.versions import Versions
from offline.archive.schemas import to_clicks

Encoded = tuple[str, bytes]  # key, value


def encoded(messages: Iterable[tuple[str, Any]]) -> Iterator[Encoded]:
    return ((key, msgspec.json.encode(value)) for key, value in messages)


class Rig:
    """Load comes from librdkafka, so that it takes little of the machine."""

    def __init__(self, data: Data, dateline: Deployment, address: str) -> None:
        self.data, self.dateline, self.address = data, dateline, address
        self.versions = Versions(dateline.folder / "home")
        options = {"partitioner": "murmur2_random", "linger.ms": 0, "log_level": 0}
        options["max.in.flight"] = 5  # As Java's. Its own million would swamp a small broker.
        self._producer = Producer({"bootstrap.servers": address} | options)

    def promote(self, kind: str) -> str:
        name = self.data.model(kind)
        shutil.copytree(
            Versions(self.data.home).folder / name, self.versions.folder / name, dirs_exist_ok=True
        )
        self.versions.promote(name)
        return name

    def send(self, topic: str, records: Iterable[Encoded], rate: float = 0) -> float:
        """At `rate` a second, or flat out. Return when the first was due."""
        started = time.monotonic()
        for count, (key, value) in enumerate(records):
            if rate and (early := started + count / rate - time.monotonic()) > 0:
                time.sleep(early)
            self._producer.produce(topic, value, key)
            if count % 50_000 == 49_999:  # Its queue holds a record until it is polled.
                self._producer.poll(0) if rate else self._producer.flush()
        self._producer.flush()
        return started

    def send_clicks(self, clicks: pl.DataFrame, rate: float = 0) -> float:
        return self.send("clicks", list(encoded(map(click_message, to_clicks(clicks)))), rate)

    def consumer(self, topic: str = "recommendations") -> Consumer:
        options = {"bootstrap.servers": self.address, "group.id": "benchmark", "log_level": 0}
        consumer = Consumer(options | {"enable.auto.commit": "false"})
        numbers = consumer.list_topics(topic).topics[topic].partitions
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in numbers])
        return consumer

    def delete_older(self, topic: str, seconds: float) -> None:
        """From a topic of one partition."""
        consumer, admin = self.consumer(topic), AdminClient({"bootstrap.servers": self.address})
        since = TopicPartition(topic, 0, int(1000 * (time.time() - seconds)))
        for deletion in admin.delete_records(consumer.offsets_for_times([since])).values():
            deletion.result()
        consumer.close()

    def recommendations(self) -> Iterator[dict[str, Any]]:
        consumer = self.consumer()
        while records := consumer.consume(10_000, 1):
            yield from (msgspec.json.decode(record.value() or b"") for record in records)
        consumer.close()


@contextmanager
def empty_rig(data: Data, **settings: object) -> Iterator[Rig]:
    with (
        TemporaryDirectory() as name,
        Broker(Path(name) / "kafka", free_port()) as broker,
        Deployment(Path(name), brokers=broker.address, **settings) as dateline,
    ):
        dateline.run("streams", "topics", "create")
        yield Rig(data, dateline, broker.address)


@contextmanager
def new_rig(data: Data, kind: str | None = "mla4snr", **settings: object) -> Iterator[Rig]:
    """Fresh topics, with the articles announced and a model of that `kind` in service."""
    with empty_rig(data, **settings) as rig:
        rig.send("articles", encoded(map(article_message, data.articles())))
        if kind:
            rig.promote(kind)
        yield rig


def answered(worker: Worker) -> int:
    return int(worker.metric("dateline_recommendations_total"))


def cpu_seconds(started: subprocess.Popen[Any]) -> float:
    """Of all its threads and children, such as a text encoder."""
    process = psutil.Process(started.pid)
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))
