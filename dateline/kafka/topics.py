"""Every topic, group and permission that Dateline needs."""

from typing import NamedTuple

from dateline.settings import Settings

Config = dict[str, int | str]

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
# Kafka cleans only closed segments, so small ones keep a restart short. These are within what
# Confluent Cloud allows.
_SEGMENT_BYTES = 50 << 20
_SEGMENT_MS = 6 * _HOUR_MS
_GATEWAYS_A_WORKER = 4
FOR_GOOD: Config = {"retention.ms": -1, "retention.bytes": -1}
# A record stays until the whole of its segment is past the retention: 7 days in all.
FORWARDED: Config = {"retention.ms": 7 * _DAY_MS - _SEGMENT_MS, "segment.ms": _SEGMENT_MS}
NEW_APP_ID = "Start the workers with a new DATELINE_APP_ID: they rebuild from the clicks in Kafka."


class Names(NamedTuple):
    clicks: str
    articles: str
    control: str
    recommendations: str
    dead_letters: str
    forwarded: str  # Clicks on their way to their reader's partition.
    readers: str  # The changelog of the readers table.
    signals: str  # Every worker's clicks, for every other.
    control_changelog: str  # Each control record, as a worker first read it.
    replies: str  # A second copy of each list that a gateway waits for.

    @property
    def internal(self) -> tuple[str, ...]:
        return self.forwarded, self.readers, self.signals, self.control_changelog, self.replies


def names(settings: Settings) -> Names:
    return Names(
        settings.clicks_topic,
        settings.articles_topic,
        settings.control_topic,
        settings.recommendations_topic,
        settings.dead_letters_topic,
        f"{settings.app_id}-forwarded",
        f"{settings.app_id}-readers-changelog",
        f"{settings.app_id}-signals",
        f"{settings.app_id}-control-changelog",
        f"{settings.app_id}-replies",
    )


class Topic(NamedTuple):
    name: str
    partitions: int
    config: Config


class Acl(NamedTuple):
    role: str
    resource: str
    name: str
    operations: tuple[str, ...]


def planned_topics(settings: Settings, partitions: int) -> list[Topic]:
    topic = names(settings)
    changelog: Config = {
        "cleanup.policy": "compact",
        "segment.bytes": _SEGMENT_BYTES,
        "max.compaction.lag.ms": _DAY_MS,
        "delete.retention.ms": 7 * _DAY_MS,
    }
    signals: Config = {
        "retention.ms": _DAY_MS,
        "retention.bytes": 256 << 20,
        "segment.ms": _SEGMENT_MS,
        "segment.bytes": _SEGMENT_BYTES,
    }
    replies: Config = {
        "retention.ms": _HOUR_MS,
        "segment.ms": _SEGMENT_MS,
        "segment.bytes": _SEGMENT_BYTES,
    }
    return [
        Topic(topic.clicks, partitions, {}),
        # Not compacted, because a compacted topic refuses records that have no key.
        Topic(topic.articles, 1, FOR_GOOD),
        Topic(topic.control, 1, FOR_GOOD),
        Topic(topic.recommendations, partitions, {}),
        Topic(topic.dead_letters, 1, {}),
        Topic(topic.forwarded, partitions, FORWARDED),
        Topic(topic.readers, partitions, changelog),
        Topic(topic.signals, 1, signals),
        Topic(topic.control_changelog, 1, FOR_GOOD),
        Topic(topic.replies, _GATEWAYS_A_WORKER * partitions, replies),
    ]


def spelt_out(config: Config) -> str:
    return " ".join(f"{name}={value}" for name, value in config.items())


def planned_acls(settings: Settings) -> list[Acl]:
    topic = names(settings)
    read, write, inspect = "Read", "Write", "DescribeConfigs"
    inputs = (topic.clicks, topic.articles, topic.control)
    outputs = (topic.recommendations, topic.dead_letters)
    editorial = (topic.articles, topic.control)
    grants = (
        ("worker", inputs, (read, inspect)),
        ("worker", outputs, (write,)),
        ("worker", topic.internal, (read, write, inspect)),
        ("retrain", (*inputs, topic.recommendations, topic.control_changelog), (read,)),
        ("gateway", inputs, (write,)),
        ("gateway", (*editorial, topic.signals, topic.replies, topic.recommendations), (read,)),
        ("tools", inputs, (write,)),
        ("tools", (*outputs, *editorial, topic.replies), (read,)),
    )
    return [Acl("worker", "group", settings.app_id, (read,))] + [
        Acl(role, "topic", name, operations) for role, some, operations in grants for name in some
    ]
