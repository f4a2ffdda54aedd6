"""How fast a process works through clicks that are waiting in Kafka."""

import subprocess
import time
from collections.abc import Callable
from typing import Any

import polars as pl
from confluent_kafka import Consumer, TopicPartition

from benchmarks.rig import Rig, cpu_seconds


def clicks_per_cpu_second(
    rig: Rig,
    clicks: pl.DataFrame,
    start: Callable[[], subprocess.Popen[Any]],
    each_look: Callable[[], None] = lambda: None,
) -> float:
    """From its first answers to its last, by the recommendations topic. Then check them all."""
    rig.send_clicks(clicks)
    clicks = clicks.filter(pl.col("article_id") != "")  # An impression gets no list.
    topic = Consumer({"bootstrap.servers": rig.address, "group.id": "ends"})
    numbers = topic.list_topics("recommendations").topics["recommendations"].partitions
    process, first, done, deadline = start(), None, 0, time.monotonic() + 900
    while done < clicks.height:
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"{process.args!r} did not answer every click.")
        time.sleep(0.5 if first else 0.1)
        done = sum(
            topic.get_watermark_offsets(TopicPartition("recommendations", n))[1] for n in numbers
        )
        spent = cpu_seconds(process)
        if done:
            first = first or (done, spent)
            each_look()
    topic.close()
    if sorted(each["event_id"] for each in rig.recommendations()) != sorted(clicks["event_id"]):
        raise SystemExit("The recommendations are not one for each click.")
    assert first
    return (done - first[0]) / (spent - first[1])
