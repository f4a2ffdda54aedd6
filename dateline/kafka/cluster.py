"""Whether a cluster has the topics that Dateline needs, and making it so."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from time import monotonic, sleep
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, OffsetAndMetadata, OffsetSpec, TopicPartition
from kafka import errors as kafka_errors
from kafka.admin import ConfigResource, ConfigResourceType

import dateline.kafka.batches  # noqa: F401  It changes how kafka-python's consumers read.
from dateline.errors import DatelineError
from dateline.kafka.connection import client_options, explained
from dateline.kafka.topics import (
    FOR_GOOD,
    FORWARDED,
    NEW_APP_ID,
    Config,
    names,
    planned_topics,
    spelt_out,
)
from dateline.settings import Settings

_REPLICAS = 3
_IN_SYNC = 2
_PATIENCE = 60  # seconds without progress
_TOPIC = ConfigResourceType.TOPIC


class Found(NamedTuple):
    topic_id: str  # The topic's name, on brokers that give no ids.
    partitions: int
    replicas: int
    available: bool  # Each partition has a leader, and enough replicas in sync.


class _Fault(NamedTuple):
    topic: str
    risk: str
    remedy: Config
    fatal: bool = False
    ours: bool = True  # Dateline may apply the remedy itself.

    def __str__(self) -> str:
        return f"{self.topic} {self.risk}. Set {spelt_out(self.remedy)} on it."


class Cluster:
    def __init__(self, settings: Settings, admin: KafkaAdminClient) -> None:
        self._settings, self._admin, self._names = settings, admin, names(settings)

    def find(self, *wanted: str) -> dict[str, Found]:
        """Those of the topics that exist."""
        found = {}
        for topic in self._admin.describe_topics(list(wanted)):
            if not topic["error_code"]:
                found[topic["name"]] = _found(topic)
            elif topic["error_code"] != kafka_errors.UnknownTopicOrPartitionError.errno:
                raise kafka_errors.for_code(topic["error_code"])(topic["name"])
        return found

    def ends(self, topic: str, committed: bool = False) -> tuple[int, ...]:
        """Each partition's next offset; or the first of an open transaction, if `committed`."""
        if not (found := self.find(topic).get(topic)):
            raise kafka_errors.UnknownTopicOrPartitionError(topic)
        partitions = [TopicPartition(topic, number) for number in range(found.partitions)]
        ends = self._admin.list_partition_offsets(
            dict.fromkeys(partitions, OffsetSpec.LATEST),
            "read_committed" if committed else "read_uncommitted",
        )
        return tuple(ends[partition].offset for partition in partitions)

    def create_missing(self, *wanted: str) -> list[str]:
        """A new topic takes its partition count from one that it has to match, if there is any."""
        found = self.find(*wanted)
        if found.keys() >= set(wanted):
            return []
        matched = (self._names.readers, self._names.forwarded, self._names.clicks)
        counts = [found[name].partitions for name in matched if name in found]
        replicas = self._wanted_replicas()
        durable: Config = {"min.insync.replicas": _IN_SYNC} if replicas > _IN_SYNC else {}
        missing = {
            topic.name: {
                "num_partitions": topic.partitions,
                "replication_factor": replicas,
                "configs": _as_text(topic.config | durable),
            }
            for topic in planned_topics(self._settings, [*counts, self._settings.partitions][0])
            if topic.name in wanted and topic.name not in found
        }
        for topic in self._admin.create_topics(missing, raise_errors=False)["topics"]:
            if topic["error_code"] not in (0, kafka_errors.TopicAlreadyExistsError.errno):
                error = kafka_errors.for_code(topic["error_code"])
                raise error(f"creating {topic['name']}: {topic.get('error_message') or 'refused'}")
        self._admin.wait_for_topics(list(missing))
        return list(missing)

    def require_no_workers(self) -> None:
        group, deadline = self._settings.app_id, monotonic() + _PATIENCE
        while True:
            try:
                members = self._admin.describe_groups([group])[group]["members"]
                break
            except kafka_errors.KafkaError as error:  # A new cluster has no coordinator yet.
                if not error.retriable or monotonic() > deadline:
                    raise
            sleep(0.25)
        if members:
            raise DatelineError(f"workers of {group} are running. Stop them first.")

    def move_workers(self, offsets: dict[TopicPartition, int]) -> None:
        """Commit these for their group. Kafka refuses that while one runs."""
        given = {partition: OffsetAndMetadata(at, "", -1) for partition, at in offsets.items()}
        for error in self._admin.alter_group_offsets(self._settings.app_id, given).values():
            if error is not kafka_errors.NoError:
                raise error("moving the workers' offsets")

    def mend(self) -> list[str]:
        """Set right what Dateline may, if Kafka lets it, and say what was changed."""
        mended = []
        for fault in self._faults(self._find_all()):
            if fault.ours:
                change = ConfigResource(_TOPIC, fault.topic, _as_text(fault.remedy))
                results = self._admin.alter_configs([change], raise_on_unknown=False)
                if results["topic"][fault.topic] == "OK":
                    mended.append(f"Set {spelt_out(fault.remedy)} on {fault.topic}")
        return mended

    def check(self) -> list[str]:
        """Refuse what would lose data, and return a warning for each thing that may."""
        topic, found = self._names, self._find_all()
        counts = {name: found[name].partitions for name in (topic.forwarded, topic.readers)}
        if len(set(counts.values())) > 1:
            raise DatelineError(f"these must have as many partitions: {counts}. {NEW_APP_ID}")
        faults = list(self._faults(found))
        if fatal := [str(fault) for fault in faults if fault.fatal]:
            raise DatelineError(" ".join(fatal))
        wanted = self._wanted_replicas()
        return list(map(str, faults)) + [
            f"{name} has {each.replicas} of {wanted} replicas, so losing a broker can lose data. "
            "Add replicas with Kafka's partition reassignment."
            for name, each in found.items()
            if each.replicas < wanted
        ]

    def _find_all(self) -> dict[str, Found]:
        found = self.find(*self._names)
        if missing := [name for name in self._names if name not in found]:
            raise DatelineError(
                f"topics are missing: {', '.join(missing)}. `streams topics create` makes them."
            )
        return found

    def _wanted_replicas(self) -> int:
        brokers = len(self._admin.describe_cluster()["brokers"])
        return self._settings.replicas or min(_REPLICAS, brokers)

    def _faults(self, found: dict[str, Found]) -> Iterator[_Fault]:
        topic = self._names
        resources = [ConfigResource(_TOPIC, name) for name in topic]
        described = self._admin.describe_configs(resources, config_filter="all")["topic"]
        for name in topic:
            if config := {key: each["value"] for key, each in described.get(name, {}).items()}:
                yield from self._faults_of(name, found[name], config)
            elif name not in (topic.recommendations, topic.dead_letters):
                raise kafka_errors.TopicAuthorizationFailedError(f"DescribeConfigs on {name}")

    def _faults_of(self, name: str, found: Found, config: dict[str, str]) -> Iterator[_Fault]:
        topic, policy = self._names, config["cleanup.policy"]
        expires = "delete" in policy and any(int(config.get(key, -1)) >= 0 for key in FOR_GOOD)
        if expires and name in (topic.control, topic.control_changelog):
            yield _Fault(name, "would let withdrawals and forget records lapse", FOR_GOOD, True)
        if expires and name == topic.articles:
            risk = "drops old articles, which a restarted worker will not know"
            yield _Fault(name, risk, FOR_GOOD, ours=False)
        needed = "compact" if name == topic.readers else "delete"
        if name in topic.internal and policy != needed:
            yield _Fault(name, "would lose data", {"cleanup.policy": needed}, True, ours=False)
        by_producers = config.get("message.timestamp.type") == "CreateTime"
        if name == topic.control and found.partitions > 1 and by_producers:
            risk = "has partitions that only producers' clocks put in order"
            yield _Fault(name, risk, {"message.timestamp.type": "LogAppendTime"})
        long_segments = int(config.get("segment.ms", 0)) > int(FORWARDED["segment.ms"])
        if name == topic.forwarded and long_segments:
            yield _Fault(name, "can keep a forgotten reader for over 7 days", FORWARDED)
        if found.replicas > _IN_SYNC > int(config.get("min.insync.replicas", _IN_SYNC)):
            risk = "accepts records that one broker alone has"
            yield _Fault(name, risk, {"min.insync.replicas": _IN_SYNC}, ours=False)


def _found(topic: dict[str, Any]) -> Found:
    partitions = topic["partitions"]
    return Found(
        topic_id=str(topic.get("topic_id") or topic["name"]),
        partitions=len(partitions),
        replicas=min((len(each["replica_nodes"]) for each in partitions), default=0),
        available=all(
            each["leader_id"] >= 0
            and len(each["isr_nodes"]) >= min(_IN_SYNC, len(each["replica_nodes"]))
            for each in partitions
        ),
    )


def _as_text(config: Config) -> dict[str, str]:
    return {name: str(value) for name, value in config.items()}


@contextmanager
def connect(settings: Settings, **options: Any) -> Iterator[Cluster]:
    """`options` are kafka-python's."""
    waiting = {"bootstrap_timeout_ms": 10_000, "reconnect_backoff_max_ms": 1000}
    options = client_options(settings) | waiting | options
    if tokens := options.get("sasl_oauth_token_provider"):
        tokens.token()  # The client would only time out.
    with explained(settings), closing(KafkaAdminClient(**options)) as admin:
        yield Cluster(settings, admin)


@contextmanager
def consuming(settings: Settings) -> Iterator[KafkaConsumer]:
    """A consumer in no group."""
    options = client_options(settings) | {
        "isolation_level": "read_committed",
        "auto_offset_reset": "earliest",
        "allow_auto_create_topics": False,
        "max_poll_records": 10_000,
        "fetch_max_wait_ms": 100,
    }
    with explained(settings), closing(KafkaConsumer(**options)) as consumer:
        yield consumer


def fetch(
    consumer: KafkaConsumer, partition: TopicPartition, position: int, end: int
) -> Iterator[list[Any]]:
    """The records from `position` until before `end`."""
    consumer.assign([partition])
    consumer.seek(partition, position)
    moved = monotonic()
    while position < end:
        records = consumer.poll(timeout_ms=500).get(partition, [])
        yield [record for record in records if record.offset < end]
        if (reached := consumer.position(partition)) > position:
            position, moved = reached, monotonic()
        elif monotonic() - moved > _PATIENCE:
            raise kafka_errors.KafkaError(f"{partition.topic} gave nothing for {_PATIENCE} s")
