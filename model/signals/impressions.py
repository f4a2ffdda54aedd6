"""How a candidate has done where it was shown. Without impressions, each of these is 1."""

import numpy as np

from model.compiled import compiled
from model.retrieval.query import Query
from model.retrieval.shortlist import candidates, index_of
from model.signals.registry import signal
from model.state.counts import DAY, M60, MONTH

_PRIOR = 20  # impressions at the site's own rate


@compiled
def _click_through(query: Query, out: np.ndarray, scale: int) -> None:
    """As a multiple of the site's."""
    counts, factor = query.counts, query.counts.factors[scale]
    out[:] = 1
    if counts.shown[0, MONTH]:
        usual = (counts.taken[0, scale] * factor + 1) / (counts.shown[0, scale] * factor + _PRIOR)
        for at, row in enumerate(candidates(query)):
            taken, shown = counts.taken[row, scale] * factor, counts.shown[row, scale] * factor
            out[at] = (taken / usual + _PRIOR) / (shown + _PRIOR)


@signal
def CLICK_THROUGH_60(query: Query, out: np.ndarray) -> None:
    _click_through(query, out, M60)


@signal
def CLICK_THROUGH_DAY(query: Query, out: np.ndarray) -> None:
    _click_through(query, out, DAY)


@signal
def TIMES_SHOWN(query: Query, out: np.ndarray) -> None:
    out[:] = 1
    if query.counts.shown[0, MONTH]:
        for at, row in enumerate(candidates(query)):
            out[at] += query.counts.shown[row, DAY] * query.counts.factors[DAY]


@signal
def PASSED_OVER(query: Query, out: np.ndarray) -> None:
    """1 more for each list on which this reader saw it, and did not click it."""
    out[:] = 1
    for row in query.passed:
        if index_of(query, row) >= 0:
            out[index_of(query, row)] += 1
