"""The chance that a candidate comes next, each smoothed toward its popularity."""

import numpy as np

from model.retrieval.query import Query
from model.signals.popularity import POPULAR_5, POPULAR_20
from model.signals.registry import signal
from model.signals.smoothing import add_counts, add_vote, evidence, smooth


@signal
def RULE(query: Query, out: np.ndarray) -> None:
    """After the last article: the live sequential rule."""
    total = add_counts(query, out, query.counts.next_now, query.last, 1.0)
    smooth(out, total, query.signals[POPULAR_5], 1.0)


@signal
def LAST_EVIDENCE(query: Query, out: np.ndarray) -> None:
    """How many clicks that rests on."""
    out[:] = 0.1 + (evidence(query, query.counts.next_now, query.last) if query.last else 0.0)


@signal
def RULE_TODAY(query: Query, out: np.ndarray) -> None:
    total = add_counts(query, out, query.counts.next_today, query.last, 1.0)
    smooth(out, total, query.signals[POPULAR_20], 1.0)


@signal
def RULE_BEFORE(query: Query, out: np.ndarray) -> None:
    """After the two articles before the last."""
    total = 0.0
    for other in query.session[-3:-1]:
        total += add_vote(query, out, query.counts.next_today, other)
    smooth(out, total, query.signals[POPULAR_20], 0.1)


@signal
def RULE_TWO_STEPS(query: Query, out: np.ndarray) -> None:
    """After the four articles that most often follow the last."""
    top, total = query.counts.next_today, 0.0
    for at, between in enumerate(top.articles[query.last, :4]):
        weight = top.weights[query.last, at] / (top.totals[query.last] + 1e-30)
        total += add_counts(query, out, top, between, weight / (evidence(query, top, between) + 1))
    smooth(out, total, query.signals[POPULAR_20], 0.05)


@signal
def RULE_CATEGORY(query: Query, out: np.ndarray) -> None:
    """After the last article's category."""
    category = query.articles.category[query.last]
    total = add_counts(query, out, query.counts.after_category, category, 1.0)
    smooth(out, total, query.signals[POPULAR_20], 2.0)
