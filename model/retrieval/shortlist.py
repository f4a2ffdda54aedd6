"""One click's candidates. What may not be offered to it never gets on."""

import numpy as np

from model.compiled import compiled, compiled_fast, inlined
from model.retrieval.eligibility import Obstacle, competes, is_live, obstacle
from model.retrieval.query import Query


@inlined
def candidates(query: Query) -> np.ndarray:
    return query.shortlist.rows[: query.shortlist.length[0]]


@compiled
def index_of(query: Query, row: int) -> int:
    """Among the candidates. It is negative for an article that is not one."""
    return int(query.shortlist.position[row]) - 1


@compiled
def is_full(query: Query) -> bool:
    return bool(query.shortlist.length[0] == query.shortlist.size[0])


@compiled_fast
def put(query: Query, row: int) -> None:
    shortlist, category = query.shortlist, query.articles.category[row]
    shortlist.rows[shortlist.length[0]] = row
    shortlist.length[0] += 1
    shortlist.position[row] = shortlist.length[0]
    shortlist.of_category[category] += category != 0


@compiled
def clear(query: Query) -> None:
    shortlist = query.shortlist
    for row in candidates(query):
        shortlist.position[row] = shortlist.of_category[query.articles.category[row]] = 0
    shortlist.length[0] = 0


@compiled_fast
def is_wanted(query: Query, row: int) -> bool:
    """It is neither there yet nor excluded, and passes the request's filters."""
    for tag in query.required_tags:
        if not _has_tag(query, row, tag):
            return False
    for tag in query.avoided_tags:
        if _has_tag(query, row, tag):
            return False
    sections, fits = query.articles.sections, not len(query.categories)
    for category in query.categories:
        fits |= category == sections[row, 0] or category == sections[row, 1]
    if query.born_since > -np.inf:
        published = query.articles.published[row]
        fits &= (
            query.counts.first_click[row] if published == -np.inf else published
        ) >= query.born_since
    return fits and not query.shortlist.position[row]


@compiled
def why_not(query: Query, row: int) -> int:
    """Before anything is shortlisted."""
    if not is_live(query.pool, row) or is_wanted(query, row):
        return obstacle(query.pool, row)
    return Obstacle.FILTERED.value


@compiled_fast
def has_room(query: Query, row: int) -> bool:
    of_category = query.shortlist.of_category[query.articles.category[row]]
    return not is_full(query) and of_category < query.category_room


@compiled_fast
def offer(query: Query, row: int) -> bool:
    """Put the article on the shortlist if it may be, and return whether it is there."""
    if index_of(query, row) >= 0:
        return True
    if competes(query.pool, row) and is_wanted(query, row) and has_room(query, row):
        put(query, row)
        return True
    return False


@compiled
def take(query: Query, rows: np.ndarray, quota: int) -> None:
    """See to it that the first `quota` eligible articles of `rows` are on the shortlist."""
    for row in rows:
        if not row or not quota or is_full(query):
            break
        quota -= offer(query, row)


@compiled
def _has_tag(query: Query, row: int, tag: int) -> bool:
    for own in query.articles.tags[row]:
        if own == tag or not own:
            return bool(own)
    return False
