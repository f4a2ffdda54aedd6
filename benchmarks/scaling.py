"""What a click costs when the traffic is of another shape. The shapes are made from the day's."""

import subprocess
from typing import Any

import numpy as np
import polars as pl

from benchmarks.backlog import clicks_per_cpu_second
from benchmarks.data import Data
from benchmarks.rig import Rig, cpu_seconds, new_rig
from deploy.local import Worker, wait_for

_GAUGES = ("dateline_pool_articles", "dateline_open_sessions")


def run(data: Data) -> None:
    clicks, random = data.clicks(), np.random.default_rng(0)
    chance, moment = pl.Series(random.random(clicks.height)), pl.col("timestamp")
    any_article = pl.Series(random.choice([a.article_id for a in data.articles()], clicks.height))
    hot = pl.lit(clicks["article_id"].mode().min())

    def redirected(share: float, to: pl.Series | pl.Expr) -> pl.DataFrame:
        return clicks.with_columns(
            article_id=pl.when(chance < share).then(to).otherwise("article_id")
        )

    tenth = (pl.col("user_id").hash() % 10).cast(str)
    shapes = {
        "as it is": clicks,
        "ten times the pool": redirected(0.5, any_article),
        "ten times the open sessions": clicks.with_columns(
            moment.min() + (moment - moment.min()) // 20
        ),
        "ten times the places": clicks.with_columns(pl.col("region", "city") + tenth),
        "one article takes 90%": redirected(0.9, hot),
        "64 partitions": clicks,
    }
    usual = 0.0
    for name, some in shapes.items():
        with new_rig(data, partitions=64 if name == "64 partitions" else 4) as rig:
            rate, (pool, sessions) = _measure(
                rig, some.with_columns(pl.col("timestamp").cast(pl.Int64))
            )
            cost, peaks = (usual or rate) / rate, f"pool {pool:,.0f}, sessions {sessions:,.0f}"
            print(f"  {name:28} {rate:7,.0f}  {cost:.2f} times the cost; {peaks}", flush=True)
            if not usual:
                usual, taking_in = rate, _taking_in(rig, some.height)
    share = f"{taking_in * usual:.1%} of serving one"
    print(f"  Taking in another worker's click costs {taking_in * 1e6:.1f} µs: {share}.")


def _measure(rig: Rig, clicks: pl.DataFrame) -> tuple[float, np.ndarray]:
    """Also return the peaks of the gauges."""
    workers: list[Worker] = []
    peaks = np.zeros(len(_GAUGES))

    def start() -> subprocess.Popen[Any]:
        workers.append(rig.dateline.worker())
        return workers[0].process

    def look() -> None:
        np.maximum(peaks, list(map(workers[0].metric, _GAUGES)), out=peaks)

    return clicks_per_cpu_second(rig, clicks, start, look), peaks


def _taking_in(rig: Rig, clicks: int) -> float:
    """CPU seconds a click, for a worker that only hears of them, through its signals topic."""
    listener = rig.dateline.worker(
        "listener", app_id="listener", clicks_topic="none"
    ).wait_until_ready()
    consumer, before = rig.consumer("dateline-signals"), cpu_seconds(listener.process)
    while records := consumer.consume(50, 1):
        rig.send("listener-signals", (("other", record.value() or b"") for record in records))
    consumer.close()
    wait_for(lambda: listener.metric("dateline_signal_clicks") >= clicks, "the signals")
    return (cpu_seconds(listener.process) - before) / clicks
