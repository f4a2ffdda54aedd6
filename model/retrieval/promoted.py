"""The editors' pins and boosts, on one click's shortlist."""

import numpy as np

from model.compiled import compiled
from model.retrieval.eligibility import is_live
from model.retrieval.query import Query
from model.retrieval.shortlist import index_of, is_wanted, offer, put
from model.state.editorial_rules import PIN

_BOOSTED = 25  # At most this many are shortlisted for their boost.


@compiled
def take_promoted(query: Query) -> None:
    """A pin overrules an article's age. A boost only brings one of the pool before the ranker."""
    length, factors = query.shortlist.length, query.promotions.factors
    for at, row in enumerate(query.promoted):
        if row and factors[at] > 1 and _holds(query, at):
            if factors[at] != PIN:
                if length[0] < query.limit + _BOOSTED:
                    offer(query, row)
            elif length[0] < query.limit and is_live(query.pool, row) and is_wanted(query, row):
                put(query, row)


@compiled
def write_boosts(query: Query, boosts: np.ndarray) -> None:
    boosts[:] = 1
    for at in range(len(query.promoted) - 1, -1, -1):  # The first that holds has the last word.
        index = index_of(query, query.promoted[at])
        if index >= 0 and _holds(query, at):
            boosts[index] = query.promotions.factors[at]


@compiled
def _holds(query: Query, at: int) -> bool:
    place, lineage = query.promotions.places[at], query.lineage
    here = place == 0 or place == lineage[0] or place == lineage[1] or place == lineage[2]
    return (here or place == query.district) and query.pool.expiry < query.promotions.until[at]
