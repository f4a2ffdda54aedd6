"""Which articles may be offered at all."""

from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from model.compiled import by_reference, compiled, compiled_entry, compiled_fast, inlined
from model.state.catalog import Articles
from model.state.counts import M240, Counts, decay_at

_OLD_LOG = 86_400.0  # No time zone or wrong clock puts live clicks this far behind.
_QUIET = 3000  # With fewer recent reads than this, the pool alone holds too little evidence.


class Obstacle(IntEnum):
    """What keeps an article off a list."""

    NONE = 0
    WITHDRAWN = auto()
    NOT_ANNOUNCED = auto()
    EMBARGOED = auto()
    EXPIRED = auto()
    TOO_OLD = auto()
    FILTERED = auto()
    DUPLICATE = auto()


class PoolRules(NamedTuple):
    """Times are in seconds."""

    window: float
    max_age: float
    published_only: bool
    announced_only: bool
    fill_with_older: bool
    per_category: int  # On a list.
    by_publication: np.ndarray  # rows, oldest first


class Pool(NamedTuple):
    """The articles that can be offered at one moment."""

    rules: PoolRules
    articles: Articles
    counts: Counts
    now: float
    expiry: float  # What ends by this time has ended.
    quiet: bool  # Older articles compete with those of the window.


@compiled
def expiry_time(now: float, present: float) -> float:
    """Live clicks go by the `present`, however they are dated. An old log goes by `now`."""
    return present if now < present < now + _OLD_LOG else now


@compiled_fast
def obstacle(pool: Pool, row: int) -> int:
    articles, published = pool.articles, pool.articles.published[row]
    if articles.withdrawn[row]:
        return Obstacle.WITHDRAWN.value
    if pool.rules.announced_only and not articles.announced[row]:
        return Obstacle.NOT_ANNOUNCED.value
    if pool.now < published:
        return Obstacle.EMBARGOED.value
    if articles.expires[row] <= pool.expiry:
        return Obstacle.EXPIRED.value
    if published != -np.inf and published < pool.now - pool.rules.max_age:
        return Obstacle.TOO_OLD.value
    return Obstacle.NONE.value


@compiled
def is_live(pool: Pool, row: int) -> bool:
    """A pin overrules an article's age, and nothing else."""
    found = obstacle(pool, row)
    return found == Obstacle.NONE.value or found == Obstacle.TOO_OLD.value


@compiled_fast
def is_eligible(pool: Pool, row: int) -> bool:
    return obstacle(pool, row) == Obstacle.NONE.value


@compiled_fast
def last_active(pool: Pool, row: int) -> float:
    """When it was last published or clicked."""
    counts, published = pool.counts, pool.articles.published[row]
    if not counts.clicks[row] or (pool.rules.published_only and published != -np.inf):
        return published
    clicked = counts.first_click[row] if pool.rules.published_only else counts.last_click[row]
    return max(published, clicked)


@compiled
def is_recent(pool: Pool, time: float) -> bool:
    return time >= pool.now - pool.rules.window


@compiled
def in_pool(pool: Pool, row: int) -> bool:
    return is_recent(pool, last_active(pool, row)) and is_eligible(pool, row)


@compiled
def is_quiet(rules: PoolRules, counts: Counts, now: float) -> bool:
    reads = counts.popularity[0, M240] * decay_at(counts, now, M240)
    return rules.fill_with_older and reads < _QUIET


@compiled_fast
def competes(pool: Pool, row: int) -> bool:
    return (pool.quiet or is_recent(pool, last_active(pool, row))) and is_eligible(pool, row)


@compiled_entry
def mark_pool(pool: Pool, out: np.ndarray) -> None:
    pool_reference = by_reference(pool)
    for row in range(1, len(out)):
        out[row] = in_pool(pool_reference, row)


@inlined
def published_by(rules: PoolRules, articles: Articles, time: float) -> np.ndarray:
    """The part of `by_publication` that is."""
    rows = rules.by_publication
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) // 2
        if articles.published[rows[middle]] <= time:
            low = middle + 1
        else:
            high = middle
    return rows[:low]
