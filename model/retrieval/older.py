"""Candidates for when the sources run dry: a search of every article, for the last active."""

from model.compiled import compiled
from model.retrieval.eligibility import is_eligible, last_active, published_by
from model.retrieval.query import Query
from model.retrieval.shortlist import has_room, is_wanted, put
from model.state.catalog import OLDER


@compiled
def take_last_active(query: Query) -> None:
    pool, rules, articles = query.pool, query.pool.rules, query.articles
    since = query.now - (
        max(rules.window, rules.max_age) if rules.fill_with_older else rules.window
    )
    older = published_by(rules, articles, query.now - rules.window)
    horizon = articles.published[older[-OLDER]] if len(older) >= OLDER else since
    spare, found = query.shortlist.spare, 0
    for row in range(len(articles.keys) - 1, 0, -1):
        # Whether an earlier unclicked one has a row at all depends on the batching.
        if not query.counts.clicks[row] and articles.published[row] < horizon:
            continue
        rank = last_active(pool, row), articles.keys[row]
        if rank[0] < since or not is_eligible(pool, row):
            continue
        if is_wanted(query, row) and has_room(query, row):
            at, found = found, min(found + 1, len(spare))
            while at:
                before = spare[at - 1]
                if rank < (last_active(pool, before), articles.keys[before]):
                    break
                spare[min(at, found - 1)], at = before, at - 1
            if at < found:
                spare[at] = row
    for row in spare[:found]:
        if has_room(query, row):
            put(query, row)
