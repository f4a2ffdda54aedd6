"""How much a candidate is read. The numbers in the names are time scales, in minutes."""

import numpy as np

from model.compiled import compiled
from model.retrieval.query import Query
from model.retrieval.shortlist import candidates
from model.signals.registry import signal
from model.state.counts import DAY, M1, M5, M20, M60, M240, MONTH

FLOOR = 1e-5  # The share of an article that nobody reads.
_ORDINARY = 0.01  # That of the last article, where a request has none.
_MAX_READS = 50


@compiled
def _share(query: Query, out: np.ndarray, weights: np.ndarray, scale: int) -> None:
    decay = query.counts.factors[scale]
    unit = decay / (weights[0, scale] * decay + 1e-9)
    for at, row in enumerate(candidates(query)):
        out[at] = weights[row, scale] * unit + FLOOR


@compiled
def _reads(query: Query, out: np.ndarray, scale: int) -> None:
    """Where clicks are few, a share hides how few."""
    weights, decay = query.counts.popularity, query.counts.factors[scale]
    for at, row in enumerate(candidates(query)):
        out[at] = 1 + weights[row, scale] * decay


@signal
def POPULAR_1(query: Query, out: np.ndarray) -> None:
    """Its share of all reads."""
    _share(query, out, query.counts.popularity, M1)


@signal
def POPULAR_5(query: Query, out: np.ndarray) -> None:
    _share(query, out, query.counts.popularity, M5)


@signal
def POPULAR_20(query: Query, out: np.ndarray) -> None:
    _share(query, out, query.counts.popularity, M20)


@signal
def POPULAR_240(query: Query, out: np.ndarray) -> None:
    _share(query, out, query.counts.popularity, M240)


@signal
def POPULAR_DAY(query: Query, out: np.ndarray) -> None:
    _share(query, out, query.counts.popularity, DAY)


@signal
def POPULAR_MONTH(query: Query, out: np.ndarray) -> None:
    _share(query, out, query.counts.popularity, MONTH)


@signal
def ONWARD_1(query: Query, out: np.ndarray) -> None:
    """Its share of the reads that continue a session."""
    _share(query, out, query.counts.onward, M1)


@signal
def ONWARD_5(query: Query, out: np.ndarray) -> None:
    _share(query, out, query.counts.onward, M5)


@signal
def ONWARD_60(query: Query, out: np.ndarray) -> None:
    _share(query, out, query.counts.onward, M60)


@signal
def READS_20(query: Query, out: np.ndarray) -> None:
    """1 + its decayed reads."""
    _reads(query, out, M20)


@signal
def READS_60(query: Query, out: np.ndarray) -> None:
    _reads(query, out, M60)


@signal
def READS_240(query: Query, out: np.ndarray) -> None:
    _reads(query, out, M240)


@signal
def READS(query: Query, out: np.ndarray) -> None:
    for at, row in enumerate(candidates(query)):
        out[at] = 1 + min(query.counts.clicks[row], _MAX_READS)


@signal
def LAST_POPULAR(query: Query, out: np.ndarray) -> None:
    """The last article's share of reads."""
    weights = query.counts.popularity
    share = weights[query.last, M20] / (weights[0, M20] + 1e-30)
    out[:] = FLOOR + (share if query.last else _ORDINARY)
