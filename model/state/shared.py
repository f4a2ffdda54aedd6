"""The state that all readers share, and how one click changes it."""

from typing import NamedTuple

import numpy as np

from model.compiled import by_reference, compiled
from model.state import counts, live_vectors, session_graph, text_index
from model.state.catalog import Articles, note_reader
from model.state.counts import Counts, Read, advance, count_click, count_read
from model.state.live_vectors import LiveVectors, Taste, borrow, learn
from model.state.session_graph import SessionGraph
from model.state.text_index import TextIndex, look_up

_BORROWED_FROM = 4  # articles


class SharedState(NamedTuple):
    articles: Articles
    counts: Counts
    graph: SessionGraph
    live: LiveVectors
    texts: TextIndex
    started: np.ndarray  # [articles]: its live vectors have had their start from its text
    started_version: np.ndarray  # [1], of the text index


def new_shared_state(articles: Articles, places: int, for_baselines: bool) -> SharedState:
    size = len(articles.keys)
    return SharedState(
        articles=articles,
        counts=counts.new_counts(size, places, for_baselines),
        graph=session_graph.new_session_graph(size),
        live=live_vectors.new_live_vectors(size),
        texts=text_index.new_text_index(size),
        started=np.zeros(size, bool),
        started_version=np.zeros(1, np.int64),
    )


def forget_articles(state: SharedState, rows: np.ndarray) -> None:
    """The rows are about to mean other articles."""
    counts.forget_articles(state.counts, rows)
    session_graph.forget_articles(state.graph, rows)
    live_vectors.forget_articles(state.live, rows, len(state.started))
    state.started[rows] = state.texts.versions[rows] = state.articles.readers[rows] = 0


@compiled
def apply_click(state: SharedState, read: Read, first_read: bool) -> None:
    article, lineage = read.session[-1], read.lineage
    advance(state.counts, read.time)
    _start_from_text(state, article)
    count_click(state.counts, article, read.time)
    if first_read:
        count_read(state.counts, state.articles, read)
        note_reader(state.articles, article, lineage[2] or lineage[1] or lineage[0])
        taste = Taste(read.session[:-1], read.history, read.context, lineage)
        learn(state.live, state.articles, by_reference(taste), article)


@compiled
def start_new_articles(state: SharedState) -> None:
    """Those of the text index, once it has been updated."""
    if state.started_version[0] != state.texts.version[0]:
        state.started_version[0] = state.texts.version[0]
        for row in state.texts.latest:
            _start_from_text(state, row)


@compiled
def _start_from_text(state: SharedState, row: int) -> None:
    """A new article starts near those that are like it in words, as far as they are."""
    if state.started[row] or not state.articles.terms[row, 0]:
        return
    state.started[row] = True
    look_up(state.texts, state.articles, int(row))
    cosines = state.texts.cosines[row, :_BORROWED_FROM]
    total = 0.5
    for cosine in cosines:
        total += cosine
    for rank, cosine in enumerate(cosines):
        if cosine:
            borrow(state.live, row, state.texts.similar[row, rank], cosine / total)
