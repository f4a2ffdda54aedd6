"""The model beside the best baseline, with one reader in 40 and one in 400."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.data import Data, trained_for
from model.settings import load_settings
from offline.evaluation.metrics import estimate
from offline.evaluation.protocols import compare
from offline.evaluation.ranking import NDCG
from offline.workspace import load_model


def run(data: Data) -> None:
    for one_in in (40, 400):
        thin = data.changed(f"1-in-{one_in}", partial(_thinned, one_in))
        print(f"One reader in {one_in}")
        beside_the_baselines(thin.home, [data.day, data.day + timedelta(1)])


def beside_the_baselines(home: Path, days: Sequence[date]) -> None:
    """Each day has its own model, and their cases are pooled."""
    settings = load_settings(home=home)
    outcomes = [
        compare(settings, day, {"model": load_model(settings, trained_for(home, day))})
        for day in days
    ]
    readers = pl.concat(each.cases["user_id"] for each in outcomes)
    gains = {
        name: pl.concat(each.scores[name][NDCG] for each in outcomes) for name in outcomes[0].scores
    }
    for name, own in gains.items():
        lead, margin = estimate(gains["model"] - own, readers)
        ndcg = own.to_numpy().mean()
        print(f"  {name:18} {ndcg:.4f}; the model has {1 + lead / ndcg:.3f} ±{margin / ndcg:.3f}")
    print(f"  {len(readers):,} cases. Memories: {outcomes[-1].memories}", flush=True)


def _thinned(one_in: int, clicks: pl.DataFrame) -> pl.DataFrame:
    return clicks.filter(pl.col("user_id").str.extract(r"(\d+)").cast(int) % one_in == 0)
