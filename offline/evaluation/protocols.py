"""`offline evaluate`: a day's replay, with the model in service beside the baselines.

The live protocol scores the list made at each click by the reader's next. Every article competes,
so a next article that is not on the shortlist is a miss. The paper's protocol scores only the last
click of sessions of 3 to 20, against 99 articles drawn from the pool. The impressions protocol
ranks the articles that each reader was really shown.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from itertools import accumulate

import numpy as np
import polars as pl

from dateline.errors import DatelineError, UsageError
from dateline.records.times import DAY, HOUR, start_of
from dateline.settings import Settings
from model.rankers.base import Ranker
from model.rankers.baselines import BASELINES, OF_IMPRESSIONS
from model.rankers.gru import Gru4Rec
from model.rankers.text import text_vectors
from model.settings import text_encoder
from model.state.catalog import Catalog
from model.versions import Versions
from offline.archive.schemas import CLICKS, IMPRESSIONS
from offline.archive.store import Archive
from offline.cases import clicks_with_next
from offline.evaluation.impressions import evaluate_impressions
from offline.evaluation.metrics import accuracy
from offline.evaluation.ranking import NDCG, Outcome, evaluate_rankers
from offline.evaluation.verdict import NEW
from offline.replay import Cases, Replay
from offline.training.retrain import train_aside
from offline.workspace import archive_with, describe, load_model

# The baselines get ready on the time before the day: at least so long, and so many clicks if any.
_LEAD, _LEAD_CLICKS, _LONGEST_LEAD = 12 * HOUR, 10_000, 7 * DAY
_TUNING_CLICKS = 20_000
_ENOUGH = 5000  # cases to judge on


def latest_days(settings: Settings, protocol: str) -> tuple[date, int]:
    """The first of the days to judge on, and their number. Most cases are left to train on."""
    archive, counts = Archive(settings.home), dict[date, int]()
    for day in reversed(archive.days(IMPRESSIONS if protocol == "impressions" else CLICKS)):
        start, end = start_of(day), start_of(day) + DAY
        clicks = clicks_with_next(archive, start, end, settings.session_gap, end).drop_nulls("next")
        cases = archive.impressions(start, end) if protocol == "impressions" else clicks
        if count := cases.select(pl.len()).collect().item():
            counts[day] = count
        if len(counts) > 1 and (protocol == "impressions" or sum(counts.values()) >= 3 * _ENOUGH):
            break
    if len(counts) < 2:
        raise DatelineError(
            f"it takes two days on which readers went on to another article: one to learn from, "
            f"and one to judge on. {describe(archive)}"
        )
    wanted = 1 if protocol == "impressions" else min(_ENOUGH, sum(counts.values()) / 3)
    totals = zip(list(counts)[:-1], accumulate(counts.values()), strict=False)
    first = next((day for day, total in totals if total >= wanted), list(counts)[-2])
    return first, (next(iter(counts)) - first).days + 1


def evaluate(
    settings: Settings, day: date, protocol: str = "live", days: int = 1, train: bool = False
) -> Outcome:
    """The model in service is named "current". A newer one that is not stands beside it.

    To `train` is to add a model of the days before, as "new", which is not published.
    """
    versions, models = Versions(settings.home), dict[str, Ranker]()
    archive_with(settings, day)
    if train:
        models[NEW] = train_aside(settings, day, "dor" if protocol == "impressions" else "mla4snr")
    if name := versions.service().current:
        if day >= (cutoff := versions.manifest(name).cutoff):
            models["current"] = load_model(settings, name)
        elif not train:
            raise UsageError(
                f"{name} has seen the days before {cutoff}, so {day} cannot evaluate it. "
                "Add --train, to judge a new model of the days before. This one stays in service."
            )
    for newest in versions.names()[-1:] * (not train):
        with suppress(DatelineError):  # It is only there to be looked at.
            if newest != name and versions.manifest(newest).cutoff <= day:
                models[newest] = load_model(settings, newest)
    if protocol == "impressions":
        return compare_on_impressions(settings, day, models, days)
    return compare(settings, day, models, protocol == "paper", days)


def compare_on_impressions(
    settings: Settings, day: date, models: Mapping[str, Ranker], length: int = 1
) -> Outcome:
    end = start_of(day) + length * DAY
    archive, start = Archive(settings.home), start_of(day)
    if day not in (days := archive.days(IMPRESSIONS)):
        found = (
            f"those from {days[0]} to {days[-1]}" if days else "none: they come with --format mind"
        )
        raise DatelineError(f"there are no impressions of {day}. The archive has {found}.")
    country = Versions(settings.home).readers_country()
    replay = Replay(settings, archive, start, end, country, for_impressions=True)
    rankers = {**models, **{each.name: each for each in OF_IMPRESSIONS}}
    return evaluate_impressions(replay.impressions("Evaluating", end), rankers, replay.engine)


def compare(
    settings: Settings, day: date, models: Mapping[str, Ranker], paper: bool = False, days: int = 1
) -> Outcome:
    end = start_of(day) + days * DAY
    archive, start = archive_with(settings, day), start_of(day)
    country = Versions(settings.home).readers_country()
    times = archive.clicks(start - _LONGEST_LEAD, start).select(pl.col("time")).collect()["time"]
    since = min([start - _LEAD, *times.tail(_LEAD_CLICKS).head(1)])
    replay = Replay(settings, archive, since, end, country, for_baselines=True)
    gru = Gru4Rec(replay.engine.catalog)

    def then_learn(batches: Iterable[Cases]) -> Iterator[Cases]:
        for cases in batches:
            yield cases
            gru.learn(cases.step.batch.as_served())

    share = _TUNING_CLICKS / max(1, len(times.filter(times >= since)))
    earlier = replay.cases("Tuning the baselines", start, start, share)
    memories = _best_memories(then_learn(earlier), replay.engine.catalog)
    baselines = {name: BASELINES[name][memory] for name, memory in memories.items()}
    rankers: dict[str, Ranker] = {**models, **baselines, gru.name: gru}
    batches = then_learn(replay.cases("Evaluating", end, end + DAY, paper=paper))
    texts = text_vectors(settings.home, text_encoder(settings))
    outcome = evaluate_rankers(batches, rankers, replay.engine, texts, not paper, as_served=models)
    return outcome._replace(memories=memories)


def _best_memories(batches: Iterable[Cases], catalog: Catalog) -> dict[str, str]:
    """For each baseline. With no cases to go by, its first."""
    gains = {name: dict.fromkeys(variants, 0.0) for name, variants in BASELINES.items()}
    for cases in batches:
        batch, clicked = cases.shortlisted()
        real = batch.candidates != 0
        for name, variants in BASELINES.items():
            for memory, ranker in variants.items():
                scores = ranker.score(batch, catalog)
                ranks = ((scores >= np.take_along_axis(scores, clicked[:, None], 1)) & real).sum(1)
                gains[name][memory] += accuracy(ranks, real.sum(1))[NDCG].sum()
    return {name: max(each, key=each.__getitem__) for name, each in gains.items()}
