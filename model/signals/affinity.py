"""What the live vectors and the articles' words say of a candidate."""

import numpy as np

from model.retrieval.query import Query
from model.retrieval.shortlist import candidates, index_of
from model.signals.registry import signal
from model.state.live_vectors import EVERYTHING, HISTORY, lifts
from model.state.text_index import look_up

_UNLIKE = 0.02  # The cosine of two texts that have nothing to do with each other.


@signal
def LIVE_EVERYTHING(query: Query, out: np.ndarray) -> None:
    lifts(query.live, query.articles, candidates(query), EVERYTHING, out)


@signal
def LIVE_HISTORY(query: Query, out: np.ndarray) -> None:
    lifts(query.live, query.articles, candidates(query), HISTORY, out)


@signal
def SIMILAR_TEXT(query: Query, out: np.ndarray) -> None:
    """To the session's last three articles, of which the later count for more."""
    out[:], weight = _UNLIKE, 1.0
    for read in query.session[:-4:-1]:
        look_up(query.texts, query.articles, read)
        for rank, row in enumerate(query.texts.similar[read]):
            if row and index_of(query, row) >= 0:
                out[index_of(query, row)] += weight * query.texts.cosines[read, rank]
        weight /= 2
