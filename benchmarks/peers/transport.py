"""Dateline's worker with sessions and every guarantee, but no signals, shortlist or ranker."""

from typing import Any
from unittest.mock import patch

from dateline.records.events import Recommendation
from dateline.records.times import to_datetime
from model.engine.engine import Engine, Step
from model.rankers.batch import RankingBatch, new_ranking_batch
from streams.cli import worker


def process(engine: Engine, work: Any) -> RankingBatch:
    batch = new_ranking_batch(len(work.events), 1, 0, False)
    batch.limits[:] = 1
    return batch


def answer(engine: Engine, step: Step, _: Any) -> list[Recommendation]:
    return [
        Recommendation(c.user_id, c.event_id, to_datetime(c.timestamp), v.session_length, "", [])
        for c, v in zip(step.clicks, step.events, strict=True)
    ]


with patch.multiple(Engine, _process=process, answer=answer):
    worker()
