"""The MLA4SNR paper's test: 99 articles drawn from the pool, and last of all the target."""

import numpy as np

from model.compiled import compiled
from model.retrieval.eligibility import in_pool
from model.retrieval.query import EXCLUDED, Query
from model.retrieval.shortlist import put

NEGATIVES = 99
_MODULUS, _MULTIPLIER = 2**31 - 1, 48271  # Of the MINSTD generator.


@compiled
def take_at_random(query: Query, target: int) -> None:
    shortlist = query.shortlist
    seen, draw = 0, 1 + query.seed % (_MODULUS - 1)
    for row in range(1, len(query.articles.keys)):
        if not query.counts.clicks[row] and query.articles.published[row] == -np.inf:
            continue
        if row != target and shortlist.position[row] != EXCLUDED and in_pool(query.pool, row):
            draw = draw * _MULTIPLIER % _MODULUS
            at = seen if seen < NEGATIVES else draw % (seen + 1)
            seen += 1
            if at < NEGATIVES:
                shortlist.spare[at] = row
    for row in shortlist.spare[: min(seen, NEGATIVES)]:
        put(query, row)
    if shortlist.position[target] != EXCLUDED:
        put(query, target)
