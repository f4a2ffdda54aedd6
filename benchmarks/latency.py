"""From when a click is due to be sent until its list has arrived, under open-loop load."""

import gc
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from threading import Timer

import msgspec
import numpy as np
import polars as pl
from confluent_kafka import Consumer

from benchmarks.data import Data
from benchmarks.rig import Rig, cpu_seconds, encoded, new_rig
from dateline.records.messages import article_message
from deploy.local import Worker, wait_for

_WARM_UP = 20_000
_SECONDS = 12
_BURST = 1000


def run(data: Data) -> None:
    for globo in dict.fromkeys([data.globo, None]):
        each = Data(data.homes, globo)
        each.model("dor")
        with new_rig(each) as rig:
            _session(rig, rates=(10, 1000, 3000) if globo == data.globo else (1000,))


def _session(rig: Rig, rates: tuple[int, ...]) -> None:
    clicks, label = (
        pl.concat(rig.data.clicks(day) for day in rig.data.archive().days() if day >= rig.data.day),
        rig.data.label,
    )
    rig.send_clicks(clicks[:_WARM_UP])
    worker, consumer, sent = rig.dateline.worker(), rig.consumer(), _WARM_UP
    worker.wait_until_answered(_WARM_UP)
    while consumer.consume(10_000, 3):
        pass
    print(f"  {label}, idle: {_share_of_a_core(worker, _SECONDS):.1%} of a core")

    def measure(name: str, rate: int, event: Callable[[], object] = lambda: None) -> None:
        nonlocal sent
        Timer(1, event).start()
        waits = waits_for(rig, consumer, clicks[sent : (sent := sent + rate * _SECONDS)], rate)
        p50, p90, p99 = 1000 * np.percentile(waits, [50, 90, 99])
        print(
            f"  {label}, {rate:,} a second{name}: p50 {p50:.1f} ms, p90 {p90:.1f}, p99 {p99:.1f}",
            flush=True,
        )

    def burst() -> None:
        old, now = rig.data.articles(), clicks["time"][sent - 1000 * _SECONDS]
        new = (
            msgspec.structs.replace(
                each,
                article_id=f"new{n}",
                title=each.title and f"{each.title} {n}",
                published_at=now,
            )
            for n, each in zip(range(_BURST), cycle(old))
        )
        rig.send("articles", encoded(map(article_message, new)))

    for rate in rates:
        measure("", rate)
    measure(f", {_BURST:,} new articles", 1000, burst)
    measure(", swapping to DOR", 1000, lambda: rig.promote("dor"))
    wait_for(lambda: worker.metric("dateline_model_info", name=rig.data.model("dor")), "the swap")
    wait_for(lambda: _share_of_a_core(worker, 1) < 0.1, "the encoder to finish")
    measure(", DOR", 1000)
    consumer.close()


def _share_of_a_core(worker: Worker, seconds: float) -> float:
    spent = cpu_seconds(worker.process)
    time.sleep(seconds)
    return (cpu_seconds(worker.process) - spent) / seconds


def waits_for(rig: Rig, consumer: Consumer, clicks: pl.DataFrame, rate: int) -> list[float]:
    arrivals: dict[bytes, float] = {}
    gc.disable()
    with ThreadPoolExecutor(1) as sender:
        sending = sender.submit(rig.send_clicks, clicks, rate)
        while len(arrivals) < clicks.height:
            if record := consumer.poll(1):
                arrivals[record.value() or b""] = time.monotonic()
    gc.enable()
    order = {event: number for number, event in enumerate(clicks["event_id"])}
    return [
        arrived - sending.result() - order[msgspec.json.decode(value)["event_id"]] / rate
        for value, arrived in arrivals.items()
    ]
