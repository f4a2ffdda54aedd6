"""How much more than by everyone a candidate is read by readers like this one."""

import numpy as np

from model.compiled import compiled
from model.retrieval.query import Query
from model.retrieval.shortlist import candidates, index_of
from model.signals.popularity import POPULAR_20
from model.signals.registry import signal
from model.signals.smoothing import add_counts, add_vote, smooth, to_lift
from model.state.context import ONWARD, READS, slot
from model.state.counts import M20, M60, RETURNING_SPAN

_PRIOR_READS = 3.0


@compiled
def _lift(query: Query, out: np.ndarray, total: float, strength: float) -> None:
    smooth(out, total, query.signals[POPULAR_20], strength)
    to_lift(query, out, query.signals[POPULAR_20])


@compiled
def _in_place(query: Query, out: np.ndarray, level: int) -> None:
    """Each level is smoothed toward the one above, whose shares are left in the scratch line."""
    wider = query.scratch.line
    total = add_counts(query, out, query.counts.by_place, query.places[level], 1.0)
    smooth(out, total, wider if level else query.signals[POPULAR_20], 20.0)
    for at in range(len(out)):
        wider[at] = out[at]
    to_lift(query, out, query.signals[POPULAR_20])


@signal
def CO_READ(query: Query, out: np.ndarray) -> None:
    """By readers of this session's articles."""
    total = 0.0
    for other in query.session[-4:]:
        total += add_vote(query, out, query.counts.co_read, other)
    _lift(query, out, total, 0.2)


@signal
def RETURNING(query: Query, out: np.ndarray) -> None:
    """By readers of the history's articles."""
    total = 0.0
    for other in query.history[-RETURNING_SPAN:]:
        total += add_vote(query, out, query.counts.returning, other)
    _lift(query, out, total, 0.3)


@signal
def TASTE(query: Query, out: np.ndarray) -> None:
    """By readers of the history's categories."""
    total = 0.0
    for other in query.history[-2 * RETURNING_SPAN :]:
        total += add_vote(query, out, query.counts.by_taste, query.articles.category[other])
    _lift(query, out, total, 0.3)


@signal
def COUNTRY(query: Query, out: np.ndarray) -> None:
    _in_place(query, out, 0)


@signal
def REGION(query: Query, out: np.ndarray) -> None:
    _in_place(query, out, 1)


@signal
def CITY(query: Query, out: np.ndarray) -> None:
    _in_place(query, out, 2)


@compiled
def _in_context(query: Query, out: np.ndarray, rows: np.ndarray, kind: int) -> None:
    """The product of each row's lift."""
    counts, keys = query.counts, query.articles.keys
    scale = M20 if kind == ONWARD else M60
    overall = counts.onward if kind == ONWARD else counts.popularity
    weights, prior = counts.by_context.weights, _PRIOR_READS / counts.factors[scale]
    out[:] = 1
    for row in rows:
        if row:
            unit = counts.by_context.totals[row, kind] / (overall[0, scale] + 1e-30)
            for at, article in enumerate(candidates(query)):
                own = min(weights[slot(row, keys[article]), kind], overall[article, scale])
                out[at] *= (own + prior) / (overall[article, scale] * unit + prior)


@signal
def CONTEXT(query: Query, out: np.ndarray) -> None:
    """By readers with this click's context."""
    _in_context(query, out, query.context, READS)


@signal
def ONWARD_CONTEXT_1(query: Query, out: np.ndarray) -> None:
    """Within a session, by readers with the same value of the context's first name."""
    _in_context(query, out, query.context[:1], ONWARD)


@signal
def ONWARD_CONTEXT_2(query: Query, out: np.ndarray) -> None:
    _in_context(query, out, query.context[1:2], ONWARD)


@signal
def ONWARD_CONTEXT_REST(query: Query, out: np.ndarray) -> None:
    _in_context(query, out, query.context[2:], ONWARD)


@signal
def NEIGHBOURS(query: Query, out: np.ndarray) -> None:
    """1 + how many of the linked sessions hold it."""
    out[:] = 1
    for entry in query.neighbours:
        for row in query.graph.articles[entry]:
            if not row:
                break
            if index_of(query, row) >= 0:
                out[index_of(query, row)] += 1
