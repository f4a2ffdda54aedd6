"""A deployment with topics of its own on a real broker, and the newsroom's side of them."""

import json
import uuid
from contextlib import closing, suppress

import confluent_kafka
import msgspec
from kafka import KafkaAdminClient, OffsetSpec, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import KafkaError

from dateline.kafka.cluster import connect
from dateline.kafka.topics import names
from deploy.local import wait_for
from model import wire
from model.engine.engine import Engine
from model.settings import load_settings
from offline.archive.store import Archive
from offline.archive.topics import archive_topics
from tests.support.forking import Deployment


class Site(Deployment):
    def __init__(self, folder, broker, **settings):
        prefix = uuid.uuid4().hex[:8]
        kinds = ("clicks", "articles", "control", "recommendations", "dead_letters")
        own = {f"{kind}_topic": f"{prefix}-{kind}" for kind in kinds}
        own |= {"brokers": broker.address, "app_id": prefix, "session_timeout_seconds": 3}
        super().__init__(folder, **own | settings)
        self.broker = broker
        self.topics = names(self.parsed())
        self._read = {}

    def another_app_id(self):
        inputs = {name: self.settings[name] for name in self.settings if name.endswith("_topic")}
        del inputs["recommendations_topic"], inputs["dead_letters_topic"]
        return Site(self.folder / "another", self.broker, **inputs)

    def parsed(self):
        return load_settings(
            **{
                name: value
                for name, value in self.settings.items()
                if "__" not in name and name not in ("clicks", "placements", "areas")
            },
            clicks=json.loads(self.settings.get("clicks", "{}")),
        )

    def create_topics(self, **settings):
        with connect(self.parsed().model_copy(update=settings)) as cluster:
            cluster.create_missing(*self.topics)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.broker.address))

    def configure(self, topic, options):
        with self.admin() as admin:
            admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, options)])

    def producer(self, **options):
        """librdkafka's, by default with the Java client's hash."""
        self.create_topics()
        defaults = {"partitioner": "murmur2_random", "enable.idempotence": True, "log_level": 0}
        defaults["queue.buffering.max.messages"] = 1_000_000
        return confluent_kafka.Producer(
            {"bootstrap.servers": self.broker.address} | defaults | options
        )

    def send(self, records, topic=None, key="user_id", producer=None, flush=True, **options):
        """A record is a dict, or the value itself. `key` names the field to key by.

        `options` are librdkafka's, such as `timestamp` and `partition`.
        """
        producer = self.producer() if producer is None else producer
        for record in records:
            if isinstance(record, dict):
                name = str(record[key]) if key in record else None
                producer.produce(
                    topic or self.topics.clicks, msgspec.json.encode(record), name, **options
                )
            else:
                producer.produce(topic or self.topics.clicks, record, **options)
        assert not flush or producer.flush(60) == 0

    def control(self, action, name, **options):
        field = "user_id" if action == "forget" else "article_id"
        self.send([{"action": action, field: name}], self.topics.control, key=None, **options)

    def remake(self, topic, partitions=None, **config):
        """Delete it, and make it again as its owner might."""
        with self.admin() as admin:
            [old] = admin.describe_topics([topic])
            shape = {"num_partitions": partitions or len(old["partitions"]), "configs": config}
            shape["replication_factor"] = len(old["partitions"][0]["replica_nodes"])
            admin.delete_topics([topic])
            admin.create_topics({topic: shape}, raise_errors=False)
        self._read.pop(topic, None)
        with connect(self.parsed()) as cluster:

            def is_new():
                with suppress(KafkaError):
                    found = cluster.find(topic).get(topic)
                    return found and found.topic_id != old["topic_id"] and cluster.ends(topic)

            wait_for(is_new, f"the new {topic}")

    def config(self, topic):
        with self.admin() as admin:
            resource = ConfigResource(ConfigResourceType.TOPIC, topic)
            described = admin.describe_configs([resource], config_filter="all")["topic"][topic]
        return {name: each["value"] for name, each in described.items()}

    def archived(self):
        """Archive the topics as a retrain does, and return all the clicks."""
        archive = Archive(self.settings["home"])
        archive_topics(self.parsed(), archive)
        return archive.clicks(0, 2**62).collect()

    def announce(self, articles):
        self.send(articles, self.topics.articles, key="article_id")

    def read(self, topic):
        """Every record that the topic holds now."""
        if topic not in self._read:
            self.create_topics()
            options = {
                "bootstrap.servers": self.broker.address,
                "group.id": "unused",
                "log_level": 0,
            }
            consumer = confluent_kafka.Consumer(
                options | {"enable.auto.commit": False, "fetch.wait.max.ms": 20}
            )
            self.callback(consumer.close)
            numbers = consumer.list_topics(topic, 30).topics[topic].partitions
            start = confluent_kafka.OFFSET_BEGINNING
            partitions = [confluent_kafka.TopicPartition(topic, n, start) for n in numbers]
            consumer.assign(partitions)
            self._read[topic] = consumer, partitions, []
        consumer, partitions, records = self._read[topic]

        def watermarks():
            with suppress(confluent_kafka.KafkaException):  # A new topic has no leader at first.
                return [consumer.get_watermark_offsets(partition, 30) for partition in partitions]
            return None

        ends = wait_for(watermarks, f"the leader of {topic}")

        def has_all():
            while batch := consumer.consume(10_000, 0.02):
                records.extend(record for record in batch if not record.error())
            reached = zip(consumer.position(partitions), ends, strict=True)
            return all(first == end or at.offset >= end for at, (first, end) in reached)

        wait_for(has_all, f"the end of {topic}")
        return records

    def messages(self, topic):
        return [json.loads(record.value()) for record in self.read(topic)]

    def answers(self, clicks, patience=120):
        """Wait for the clicks' recommendations, and return the first for each."""
        found, seen = {}, 0

        def has_all():
            nonlocal seen
            records = self.read(self.topics.recommendations)
            for record in records[seen:]:
                found.setdefault(json.loads(record.value())["event_id"], record)
            seen = len(records)
            return all(click["event_id"] in found for click in clicks)

        wait_for(has_all, "every click's recommendation", patience)
        return [json.loads(found[click["event_id"]].value()) for click in clicks]

    def ask(self, *clicks):
        """Send the clicks, and return the last one's recommendation."""
        self.send(clicks)
        return self.answers(clicks)[-1]

    def lag(self):
        """How many clicks, forwarded ones too, the workers have not committed."""
        group, inputs = self.settings["app_id"], (self.topics.clicks, self.topics.forwarded)
        with self.admin() as admin:
            committed = admin.list_group_offsets({group: None})[group]
            partitions = [
                TopicPartition(topic["name"], number)
                for topic in admin.describe_topics(list(inputs))
                for number in range(len(topic["partitions"]))
            ]
            ends = admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
        return sum(
            end.offset - (committed[tp].offset if tp in committed else 0)
            for tp, end in ends.items()
        )

    def stored_readers(self):
        """The readers table, as its changelog has it."""
        table = {}
        for record in self.read(self.topics.readers):
            if record.headers() == [("offset", record.offset().to_bytes(8))]:
                table[record.key()] = record.value()
        table.pop(b"\xff", None)
        return {key.decode(): wire.unpack_reader(value) for key, value in table.items() if value}

    def shared_counts(self):
        """The clicks on each article, as a new worker would count them from the signals topic."""
        engine = Engine(self.parsed())
        for record in self.read(self.topics.signals):
            engine.absorb(wire.unpack_events(record.value()))
        return {name: engine.clicks_counted(name) for name in engine.catalog.id_map.index}


def offered(answer):
    return [item["article_id"] for item in answer["items"]]
