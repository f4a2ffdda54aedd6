"""`offline retrain` on a very busy site: what sampling readers costs, and how long it takes."""

import shutil
from datetime import timedelta

import polars as pl

from benchmarks.commands import timed
from benchmarks.data import Data
from benchmarks.rig import empty_rig
from dateline.records.times import DAY, start_of
from model.settings import load_settings
from offline.archive.schemas import TIME
from offline.evaluation.ranking import evaluate_rankers
from offline.replay import Replay
from offline.training.retrain import train_aside

_TIMES = 30
_ONE_IN = 10  # As at that traffic.
_CASES = 35_000  # A sample of the real readers has no more.


def run(data: Data) -> None:
    _compare_models(data)
    busy = data.changed(f"{_TIMES}-times", _multiplied)
    with empty_rig(busy, home=busy.home) as rig:
        yesterday = data.day - timedelta(days=1)  # The retrain has to archive it first.
        for clicks in busy.clicks(yesterday).iter_slices(200_000):
            rig.send_clicks(clicks)
        (busy.archive().folder / "clicks" / f"{yesterday}.parquet").unlink()
        label = f"{_TIMES} times the readers"
        timed(rig.dateline, label, "offline", "retrain", f"--day={data.day}")
    shutil.rmtree(busy.home)


def _compare_models(data: Data) -> None:
    """Both are trained on as many cases, and judged on all of the day's readers."""
    start, models = start_of(data.day), {}
    clicks = data.archive().count(start - 3 * DAY, start)
    for name, most in (("all readers", clicks), (f"one in {_ONE_IN}", clicks // _ONE_IN + 1)):
        training = {"days": 3, "max_cases": _CASES, "sampled_clicks": most}
        models[name] = train_aside(
            load_settings(home=data.home, training=training), data.day, "mla4snr"
        )
    replay = Replay(data.settings, data.archive(), start, start + DAY, None)
    outcome = evaluate_rankers(
        replay.cases("Evaluating", start + DAY, start + 2 * DAY), models, replay.engine
    )
    print(
        "  NDCG@10:", ", ".join(f"{name} {outcome.ndcg(name):.4f}" for name in models), flush=True
    )


def _multiplied(day: pl.DataFrame) -> pl.DataFrame:
    """Simulated: each reader has copies, a few seconds apart."""
    time = pl.col("time")
    copies = (
        day.with_columns(
            pl.col("user_id") + f"-{copy}",
            time=pl.max_horizontal(
                time - pl.duration(seconds=7 * copy), time.dt.truncate("1d")
            ).cast(TIME),
        )
        for copy in range(_TIMES)
    )
    return pl.concat(copies).sort("time")
