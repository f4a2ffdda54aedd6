"""Why each candidate is there: the first of these that is true of it."""

from enum import IntEnum, auto

import numpy as np

from model.compiled import compiled
from model.retrieval.eligibility import is_recent, last_active
from model.retrieval.query import Query
from model.retrieval.shortlist import candidates, index_of
from model.retrieval.sources import FEW_CLICKS
from model.signals.fit import READ_BEFORE
from model.state.counts import decay_at, read_twice_since
from model.state.editorial_rules import PIN


class Reason(IntEnum):
    EDITORS_PICK = 0
    OLDER = auto()  # It is from before the pool's window.
    READ_NEXT_BY_OTHERS = auto()
    POPULAR_NEAR_YOU = auto()
    LIKE_WHAT_YOU_READ = auto()
    NEW = auto()
    READ_LATELY = auto()  # What is in the pool and not new was clicked within its window.


_LOCAL_TOP = 20
_LOCAL_WINDOW = 3600.0  # seconds
_FADED = 0.01  # What is left of a read that is no longer recent.


@compiled
def write_reasons(
    query: Query, boosts: np.ndarray, reasons: np.ndarray, untried: np.ndarray
) -> None:
    """`untried` marks the new articles that few have read."""
    reasons[:] = Reason.READ_LATELY.value
    _popular_near_you(query, reasons)
    if query.last and not query.front_page:
        _read_next_by_others(query, reasons)
    scratch = query.scratch
    for at, row in enumerate(candidates(query)):
        new, category = (
            is_recent(query.pool, query.articles.published[row]),
            query.articles.category[row],
        )
        if boosts[at] == PIN:
            reasons[at] = Reason.EDITORS_PICK.value
        elif not is_recent(query.pool, last_active(query.pool, row)):
            reasons[at] = Reason.OLDER.value
        else:
            if scratch.session_categories[category] or scratch.history_categories[category]:
                reasons[at] = min(reasons[at], Reason.LIKE_WHAT_YOU_READ.value)
            if new:
                reasons[at] = min(reasons[at], Reason.NEW.value)
                untried[at] = query.counts.clicks[row] < FEW_CLICKS and boosts[at] >= 1


@compiled
def _popular_near_you(query: Query, reasons: np.ndarray) -> None:
    counts, local, since = query.counts, query.counts.by_place, query.now - _LOCAL_WINDOW
    for level in range(1, len(query.places)):
        place, node = query.places[level], query.lineage[level]
        for rank, row in enumerate(local.articles[place, :_LOCAL_TOP]):
            at = index_of(query, row)
            if at >= 0 and read_twice_since(counts, query.articles.keys[row], node, since):
                overall = counts.popularity[row, local.scale] / counts.popularity[0, local.scale]
                if local.weights[place, rank] / local.totals[place] > 0.999 * overall:
                    reasons[at] = Reason.POPULAR_NEAR_YOU.value


@compiled
def _read_next_by_others(query: Query, reasons: np.ndarray) -> None:
    following = query.counts.next_today
    decay = decay_at(query.counts, query.now, following.scale)
    for rank, row in enumerate(following.articles[query.last]):
        if not row:
            break
        at = index_of(query, row)
        if at >= 0:
            own = query.signals[READ_BEFORE, at] > 1  # One of the reads may be theirs.
            if following.weights[query.last, rank] * decay > own + _FADED:
                reasons[at] = Reason.READ_NEXT_BY_OTHERS.value
