"""A worker that was seeded until noon, beside replay, on the next hour."""

import shutil
import time

import polars as pl

from benchmarks.data import Data
from benchmarks.rig import empty_rig
from benchmarks.workers import published_ndcg
from dateline.records.times import HOUR, start_of
from offline.evaluation.ranking import evaluate_rankers
from offline.replay import Replay
from offline.workspace import load_model


def run(data: Data) -> None:
    noon = start_of(data.day) + 12 * HOUR
    replay = Replay(data.settings, data.archive(), noon, noon + HOUR, None)
    cases = replay.cases("Replaying", noon + HOUR, noon + 2 * HOUR)
    outcome = evaluate_rankers(
        cases, {"model": load_model(data.settings, data.model())}, replay.engine
    )
    following = dict(zip(outcome.cases["event_id"], outcome.cases["next"], strict=True))

    morning = data.changed("until-noon", lambda day: day.filter(pl.col("time").cast(int) < noon))
    with empty_rig(data) as rig:
        shutil.copytree(morning.archive().folder, rig.versions.folder.parent / "archive")
        rig.promote("mla4snr")
        started = time.monotonic()
        print(
            rig.dateline.run("offline", "seed").stdout,
            f"That took {time.monotonic() - started:.0f} s",
        )
        rig.dateline.worker().wait_until_ready()
        rig.send_clicks(data.archive().clicks(noon, noon + HOUR).collect(), 1000)
        seeded, replayed = published_ndcg(rig, following), outcome.ndcg("model")
    print(f"NDCG@10: replay {replayed:.4f}, seeded {seeded:.4f} ({seeded / replayed - 1:+.2%})")
