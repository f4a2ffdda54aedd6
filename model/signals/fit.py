"""How a candidate fits this reader, and how much is known of the reader."""

import numpy as np

from model.retrieval.query import Query
from model.retrieval.shortlist import candidates, index_of
from model.signals.registry import signal
from model.state.catalog import is_about


@signal
def ABOUT_HERE(query: Query, out: np.ndarray) -> None:
    """2, 3 or 4 if it is about the reader's country, region or town."""
    for at, row in enumerate(candidates(query)):
        out[at] = 1
        if query.articles.places[row, 0]:
            for level, place in enumerate(query.lineage):
                if is_about(query.articles, row, place):
                    out[at] = 2 + level


@signal
def SAME_CATEGORY(query: Query, out: np.ndarray) -> None:
    categories = query.articles.category
    for at, row in enumerate(candidates(query)):
        out[at] = 1 + (categories[row] != 0 and categories[row] == categories[query.last])


@signal
def SESSION_CATEGORY(query: Query, out: np.ndarray) -> None:
    """Its category's share of the session."""
    categories, shares = query.articles.category, query.scratch.session_categories
    for at, row in enumerate(candidates(query)):
        out[at] = 0.1 + shares[categories[row]]


@signal
def HISTORY_CATEGORY(query: Query, out: np.ndarray) -> None:
    categories, shares = query.articles.category, query.scratch.history_categories
    for at, row in enumerate(candidates(query)):
        out[at] = 0.03 + shares[categories[row]]


@signal
def READ_BEFORE(query: Query, out: np.ndarray) -> None:
    """2 if it was read in an earlier session."""
    out[:] = 1
    for row in query.history:
        if index_of(query, row) >= 0:
            out[index_of(query, row)] = 2


@signal
def SESSION_SIZE(query: Query, out: np.ndarray) -> None:
    out[:] = len(query.session)


@signal
def HISTORY_SIZE(query: Query, out: np.ndarray) -> None:
    out[:] = 1 + len(query.history)
