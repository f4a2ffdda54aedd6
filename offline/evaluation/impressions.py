"""Sets rankers to the same impressions."""

from collections.abc import Iterable, Mapping

import polars as pl

from dateline.errors import DatelineError
from model.engine.engine import Engine
from model.rankers.base import Ranker
from offline.evaluation.metrics import impression_accuracy
from offline.evaluation.ranking import Outcome
from offline.replay import Impressions


def evaluate_impressions(
    batches: Iterable[Impressions], rankers: Mapping[str, Ranker], engine: Engine
) -> Outcome:
    cases = []
    frames: dict[str, list[pl.DataFrame]] = {name: [] for name in rankers}
    for batch, clicked, rows in batches:
        cases.append(rows.select("user_id", pl.col("history").list.len()))
        for name, ranker in rankers.items():
            scores, shown = ranker.score(batch, engine.catalog), batch.candidates != 0
            frames[name].append(pl.DataFrame(impression_accuracy(scores, shown, clicked)))
    if not cases:
        raise DatelineError("no impression has both a click and an article that was passed over")
    return Outcome(pl.concat(cases), {name: pl.concat(each) for name, each in frames.items()}, {})
