"""The sources of candidates, each with its share of the shortlist.

An article counts for every source that names it, so the first round leaves places free. The sources
are then asked for twice their share, and three times, and what is popular fills the rest.
"""

from collections.abc import Callable

import numpy as np

from model.compiled import compiled, in_turn
from model.retrieval.eligibility import is_recent, published_by
from model.retrieval.query import Query
from model.retrieval.shortlist import is_full, offer, take
from model.state.catalog import is_about
from model.state.live_vectors import EVERYTHING, lifts
from model.state.simd import count_above
from model.state.text_index import look_up

Source = Callable[[Query, int], None]

FEW_CLICKS = 20
_ROUNDS = 3
_LIVE_SEARCH, _LIVE_SCORED, _SUITED = 160, 96, 20
_NEW_SEARCH = 300  # The latest articles, among which new ones are matched to the reader.
_sources: list[tuple[Source, int]] = []


def source(share: int) -> Callable[[Source], Source]:
    """Register a function that sees to it that its best `quota` articles are on the shortlist."""

    def register(function: Source) -> Source:
        _sources.append((compiled(function), share))
        return _sources[-1][0]

    return register


@source(share=14)
def read_next_now(query: Query, quota: int) -> None:
    take(query, query.counts.next_now.articles[query.last], quota)


@source(share=16)
def trending(query: Query, quota: int) -> None:
    take(query, query.counts.trending.articles[0], quota)


@source(share=5)
def new_for_the_reader(query: Query, quota: int) -> None:
    """The counts cannot speak for these yet: of the reader's place, or of the last category."""
    articles, category = query.articles, query.articles.category[query.last]
    for row in published_by(query.pool.rules, query.articles, query.now)[:-_NEW_SEARCH:-1]:
        if not quota or not is_recent(query.pool, articles.published[row]):
            break
        local = is_about(articles, row, query.lineage[2]) or is_about(
            articles, row, query.lineage[1]
        )
        alike = category and articles.category[row] == category
        if query.counts.clicks[row] < FEW_CLICKS and (local or alike):
            quota -= offer(query, row)


@source(share=3)
def newest(query: Query, quota: int) -> None:
    for row in published_by(query.pool.rules, query.articles, query.now)[::-1]:
        if not quota or is_full(query) or not is_recent(query.pool, query.articles.published[row]):
            break
        quota -= offer(query, row)


@source(share=12)
def read_next_today(query: Query, quota: int) -> None:
    take(query, query.counts.next_today.articles[query.last], quota)


@source(share=6)
def read_next_after_the_category(query: Query, quota: int) -> None:
    take(query, query.counts.after_category.articles[query.articles.category[query.last]], quota)


@source(share=10)
def read_around_this_month(query: Query, quota: int) -> None:
    take(query, query.counts.wide_day.articles[query.last], quota // 2)
    take(query, query.counts.wide_month.articles[query.last], quota // 2 * (1 + query.pool.quiet))


@source(share=6)
def similar_in_words(query: Query, quota: int) -> None:
    look_up(query.texts, query.articles, int(query.last))
    take(query, query.texts.similar[query.last], quota)


@source(share=6)
def read_next_after_earlier_articles(query: Query, quota: int) -> None:
    top = query.counts.wide_month if query.pool.quiet else query.counts.wide_240
    for other in query.session[-3:-1]:
        take(query, top.articles[other], quota // 2)


@source(share=12)
def popular_nearby(query: Query, quota: int) -> None:
    for place in query.places[1:]:
        take(query, query.counts.by_place.articles[place], quota // 2)


@source(share=10)
def suited_by_live_vectors(query: Query, quota: int) -> None:
    """Of the popular articles that the sources before it have left."""
    rows, scores, ranked = query.shortlist.spare, query.scratch.line, query.scratch.ranked
    if not ranked[0]:
        top, count = query.counts.popular_day if query.pool.quiet else query.counts.popular, 0
        for rank, row in enumerate(top.articles[0, :_LIVE_SEARCH]):
            if count < _LIVE_SCORED:  # No branch here depends on the article.
                rows[count], scores[count] = row, top.weights[0, rank]
                count += (row != 0) & (query.shortlist.position[row] == 0)
        lifts(query.live, query.articles, rows[:count], EVERYTHING, query.scratch.lifts)
        for at in range(count):
            scores[at] *= query.scratch.lifts[at]
        for at in range(count):
            ahead = count_above(scores[:count], scores[at])
            while ranked[ahead]:  # A tie.
                ahead += 1
            ranked[ahead] = rows[at]
    take(query, ranked[:_SUITED], quota)


_ask_each = in_turn([function for function, _ in _sources])


def quotas(shortlist: int) -> np.ndarray:
    """[rounds, sources]. Those of the first round add up to the shortlist's size, or just under."""
    shares = np.array([share for _, share in _sources])
    return np.arange(1, _ROUNDS + 1)[:, None] * shares * shortlist // shares.sum()


@compiled
def ask_sources(query: Query, quotas: np.ndarray) -> None:
    query.scratch.ranked[:] = 0
    for of_round in quotas:
        if not is_full(query):
            _ask_each(query, of_round)
    for top in (query.counts.popular, query.counts.popular_day, query.counts.popular_month):
        take(query, top.articles[0], query.shortlist.size[0])
    newest(query, query.shortlist.size[0])
