"""What the newsroom's rules cost in NDCG@10."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from msgspec.structs import replace

from benchmarks.data import Data
from dateline.records.times import DAY, start_of
from model.settings import load_settings
from offline.archive.store import Archive
from offline.evaluation.ranking import evaluate_rankers
from offline.replay import Replay
from offline.workspace import load_model

NONE = {"fill_with_older": False, "max_age_days": 1e5, "hide_duplicates": False, "explore": 0}
VARIANTS: dict[str, dict[str, Any]] = {
    "no rules": NONE,
    "the default rules": {},
    "and 3 of a category": {"max_per_category": 3},
}


def run(data: Data) -> None:
    start, archive = start_of(data.day), data.archive()
    with TemporaryDirectory() as name:
        # Age and exploration go by publish times. Where there is none, the first click stands in.
        shutil.copytree(archive.folder / "clicks", Path(name) / "archive" / "clicks")
        # Globo dates a few clicks a week before their article was written, so those are left out.
        time = pl.col("time")
        earliest = time.filter(time > time.quantile(0.01, "lower") - DAY).min()
        firsts = archive.clicks(0, start + DAY).group_by("article_id").agg(earliest)
        first, dated = dict(firsts.collect().rows()), Archive(Path(name))
        dated.add(
            replace(each, published_at=each.published_at or first.get(each.article_id))
            for each in data.articles()
        )
        plain = 0.0
        for label, options in VARIANTS.items():
            model = {"model": load_model(data.settings, data.model())}
            replay = Replay(load_settings(**options), dated, start, start + DAY, None)
            ndcg = evaluate_rankers(
                replay.cases(label, start + DAY, start + 2 * DAY), model, replay.engine
            ).ndcg("model")
            plain = plain or ndcg
            print(f"  {label:22} {ndcg:.4f} {ndcg / plain - 1:+.2%}", flush=True)
