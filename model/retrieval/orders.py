"""Shortlists that are their own ranking, for placements that no model ranks."""

from enum import IntEnum, auto

from model.compiled import compiled
from model.retrieval.eligibility import published_by
from model.retrieval.query import Query
from model.retrieval.shortlist import is_full, offer, take
from model.state.text_index import look_up

_NEAR_SEARCH = 300  # The latest articles, among which those of the same category are found.


class Order(IntEnum):
    BY_A_MODEL = 0
    SIMILAR = auto()
    MOST_READ = auto()
    MOST_READ_NEARBY = auto()
    NEWEST = auto()


@compiled
def take_in_order(query: Query, order: int) -> None:
    """Where an order runs dry, the next more general one goes on."""
    counts, size = query.counts, query.shortlist.size[0]
    latest = published_by(query.pool.rules, query.articles, query.now)[::-1]
    if order == Order.SIMILAR.value:
        look_up(query.texts, query.articles, int(query.last))
        take(query, query.texts.similar[query.last], size)
        category = query.articles.category[query.last]
        for row in latest[:_NEAR_SEARCH]:
            if category and query.articles.category[row] == category:
                offer(query, row)
        take(query, counts.wide_month.articles[query.last], size)
    if order == Order.MOST_READ_NEARBY.value:
        for place in query.places[:0:-1]:
            take(query, counts.by_place.articles[place], size)
    if order != Order.NEWEST.value:
        for top in (counts.popular, counts.popular_day, counts.popular_month):
            take(query, top.articles[0], size)
    for row in latest:
        if is_full(query):
            break
        offer(query, row)
