"""Rankers that need no training."""

from dataclasses import dataclass

import numpy as np

from model.rankers.base import Ranker
from model.rankers.baseline_scores import ITEM_KNN, RULES, V_SKNN
from model.rankers.batch import RankingBatch
from model.signals import fit, popularity, sequence, wide_rules
from model.state.catalog import Catalog
from model.versions import HOLDOUT, Retrain


@dataclass
class Baseline:
    """One live signal."""

    name: str
    signal: int

    def score(self, batch: RankingBatch, catalog: Catalog) -> np.ndarray:
        return np.minimum(batch.signals[:, self.signal], 1)


@dataclass
class Compared:
    """One that only an engine made `for_baselines` scores."""

    name: str
    kind: int
    memory: int

    def score(self, batch: RankingBatch, catalog: Catalog) -> np.ndarray:
        votes = batch.baselines[:, self.kind, self.memory]
        return votes / (votes.sum(axis=1, keepdims=True) + 1e-9)


@dataclass
class InOrder:
    """For a shortlist that is its own ranking."""

    name: str

    def score(self, batch: RankingBatch, catalog: Catalog) -> np.ndarray:
        return np.broadcast_to(
            1 / (2 + np.arange(batch.candidates.shape[1])), batch.candidates.shape
        )


_MEMORIES = "20 minutes", "4 hours", "1 day", "30 days"
_POPULARITY = {
    "5 minutes": popularity.POPULAR_5,
    "20 minutes": popularity.POPULAR_20,
    "4 hours": popularity.POPULAR_240,
    "1 day": popularity.POPULAR_DAY,
    "30 days": popularity.POPULAR_MONTH,
    "by traffic": wide_rules.POPULAR_BACKOFF,
}
_WIDE_RULES = {
    "20 minutes": wide_rules.WIDE_20,
    "4 hours": wide_rules.WIDE_240,
    "1 day": wide_rules.WIDE_DAY,
    "30 days": wide_rules.WIDE_MONTH,
    "by traffic": wide_rules.RULE_BACKOFF,
}

POPULARITY = Baseline("popularity", wide_rules.POPULAR_BACKOFF)
TRENDING = Baseline("trending", wide_rules.POPULAR_BACKOFF)  # The name that a bot is told.
SEQUENTIAL_RULES = Baseline("sequential-rules", wide_rules.RULE_BACKOFF)
SERVABLE = {baseline.name: baseline for baseline in (POPULARITY, SEQUENTIAL_RULES)}
SERVABLE[HOLDOUT] = Baseline(HOLDOUT, POPULARITY.signal)  # The engine drops its lists.
# What can answer while there is no model. A retrain finds the best. All go by one name in a list.
FALLBACKS = {
    "popularity": Baseline(SEQUENTIAL_RULES.name, POPULARITY.signal),
    "plain rules, 20 minutes": Baseline(SEQUENTIAL_RULES.name, sequence.RULE),
    "plain rules, 4 hours": Baseline(SEQUENTIAL_RULES.name, sequence.RULE_TODAY),
    **{
        f"wide rules, {memory}": Baseline(SEQUENTIAL_RULES.name, signal)
        for memory, signal in _WIDE_RULES.items()
    },
}

# Each baseline of an evaluation, with each memory that it may be given.
BASELINES: dict[str, dict[str, Ranker]] = {
    "popularity": {memory: Baseline("popularity", each) for memory, each in _POPULARITY.items()},
    **{
        name: {memory: Compared(name, kind, at) for at, memory in enumerate(_MEMORIES)}
        for name, kind in (("sequential-rules", RULES), ("item-knn", ITEM_KNN), ("v-sknn", V_SKNN))
    },
    "wide-rules": {memory: Baseline("wide-rules", each) for memory, each in _WIDE_RULES.items()},
}
# Those of impressions, which are sparse and have no session.
OF_IMPRESSIONS = (
    Baseline("popularity", popularity.POPULAR_5),
    Baseline("popularity-4h", popularity.POPULAR_240),
    Baseline("history-category", fit.HISTORY_CATEGORY),
)


def fallback_after(retrain: Retrain | None) -> Ranker:
    return FALLBACKS.get((retrain and retrain.fallback) or "", SEQUENTIAL_RULES)
