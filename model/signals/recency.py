"""Ages, in minutes. None is the time between a session's clicks."""

import numpy as np

from model.compiled import compiled
from model.retrieval.query import Query
from model.retrieval.shortlist import candidates
from model.signals.registry import signal

_MAX_MINUTES = 720.0  # Within what a restarted worker remembers.


@compiled
def _minutes_since(query: Query, time: float) -> float:
    return 0.5 + min(max((query.now - time) / 60, 0.0), _MAX_MINUTES)


@compiled
def age(query: Query, row: int) -> float:
    published = query.articles.published[row]
    return _minutes_since(
        query, query.counts.first_click[row] if published == -np.inf else published
    )


@signal
def AGE(query: Query, out: np.ndarray) -> None:
    for at, row in enumerate(candidates(query)):
        out[at] = age(query, row)


@signal
def IDLE(query: Query, out: np.ndarray) -> None:
    """Since it was last clicked."""
    for at, row in enumerate(candidates(query)):
        out[at] = _minutes_since(query, query.counts.last_click[row])


@signal
def LAST_AGE(query: Query, out: np.ndarray) -> None:
    out[:] = age(query, query.last)


@signal
def AWAY(query: Query, out: np.ndarray) -> None:
    """From the reader's session before to this one."""
    out[:] = min(query.away / 60, 4 * _MAX_MINUTES) if query.away else 8 * _MAX_MINUTES
