"""The accuracy of three workers, and of one that loses its disk, beside one undisturbed."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from math import log2

import polars as pl

from benchmarks.data import Data
from benchmarks.rig import Rig, new_rig
from dateline.records.times import DAY, start_of
from deploy.local import wait_for
from offline.replay import Replay

RATE = 1000  # clicks a second
CLICKS = 110_000
_BEFORE_THE_WIPE = 75_000  # Only the lists after these are scored.
_SIGNALS_KEPT = 25  # seconds. As if the topic's retention had taken the rest.


def run(data: Data) -> None:
    start, end = start_of(data.day), start_of(data.day) + DAY
    replay = Replay(data.settings, data.archive(), start, end, None)
    cases = pl.concat(each.clicks for each in replay.cases("Finding the cases", end, end + DAY))
    clicks = data.clicks()[:CLICKS]
    cases = cases.join(clicks[_BEFORE_THE_WIPE:], on="event_id", how="semi")
    following = dict(zip(cases["event_id"], cases["next"], strict=True))
    one = _ndcg(data, clicks, following, 1)
    print(f"One worker: NDCG@10 {one:.4f}", flush=True)
    for name, count, wipe in (("Three workers", 3, False), ("A wiped disk", 1, True)):
        ndcg = _ndcg(data, clicks, following, count, wipe)
        print(f"{name}: {ndcg:.4f} ({ndcg / one - 1:+.2%})", flush=True)


def _ndcg(
    data: Data, clicks: pl.DataFrame, following: dict[str, str], count: int, wipe: bool = False
) -> float:
    with new_rig(data) as rig, ThreadPoolExecutor() as pool:
        workers = [rig.dateline.worker(f"worker{number}") for number in range(count)]

        def held() -> list[float]:
            return [worker.metric("dateline_partitions") for worker in workers]

        wait_for(lambda: min(held()) and sum(held()) == data.settings.partitions, "the group")
        sending = pool.submit(rig.send_clicks, clicks, RATE)
        if wipe:
            workers[0].wait_until_answered(_BEFORE_THE_WIPE)
            workers[0].process.kill()
            workers[0].process.wait()
            shutil.rmtree(workers[0].state_dir)
            rig.delete_older(f"{data.settings.app_id}-signals", _SIGNALS_KEPT)
            rig.dateline.worker("worker0")
        sending.result()
        return published_ndcg(rig, following)


def published_ndcg(rig: Rig, following: dict[str, str]) -> float:
    """`following` has the next article, by the click's event_id."""
    gains: dict[str, float] = {}

    def all_answered() -> bool:
        for message in rig.recommendations():
            if clicked := following.get(message["event_id"]):
                ids = [item["article_id"] for item in message["items"]]
                gain = 1 / log2(ids.index(clicked) + 2) if clicked in ids else 0
                gains.setdefault(message["event_id"], gain)
        return len(gains) == len(following)

    wait_for(all_answered, "the answers", 600)
    return sum(gains.values()) / len(following)
