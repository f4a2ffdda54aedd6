"""Everything that is counted from clicks, and how one click changes it."""

from typing import NamedTuple

import numpy as np

from model.compiled import compiled
from model.state import context, top_k
from model.state.catalog import CATEGORY_ROWS, Articles
from model.state.context import ContextCounts, new_context_counts
from model.state.top_k import TopK, add, new_top_k

# The time scales τ, in seconds, and their indexes.
TAUS = 60.0 * np.array([1.5, 5, 20, 60, 240, 24 * 60, 30 * 24 * 60])
M1, M5, M20, M60, M240, DAY, MONTH = range(7)
SCALES = len(TAUS)

# The time that the clicks have reached, the last click's, and that at which a click weighs 1.
_CLOCK = np.dtype([("now", float), ("previous", float), ("origin", float)])
_LEAD = 300.0  # How far ahead of the clock a click can count.
_STRAY = 86_400.0  # A click from this far behind it does not make its article old.
_RESCALE_AFTER = 3 * 3600.0  # exp(this / 5 minutes) fits a float32 with room to spare.
CO_READ_SPAN = 5
RETURNING_SPAN = 6  # Articles of earlier sessions.
_WIDE_SPAN = 3
_BACKWARDS = 0.25
_LOCAL_SLOTS = 1 << 17


class Counts(NamedTuple):
    """Times are in seconds. Row 0, which is no article, holds the totals of all."""

    clock: np.ndarray  # One _CLOCK record.
    factors: np.ndarray  # [SCALES], scratch: what turns weights into counts, after `set_decay`
    clicks: np.ndarray  # [articles], not decayed
    first_click: np.ndarray
    last_click: np.ndarray
    popularity: np.ndarray  # [articles, SCALES]
    onward: np.ndarray  # The same, for clicks that continue a session.
    shown: np.ndarray  # The same, for impressions,
    taken: np.ndarray  # and for the clicks on those.
    trending: TopK  # one row
    popular: TopK  # one row
    popular_day: TopK
    popular_month: TopK
    next_now: TopK  # article → the next in the session
    next_today: TopK
    next_day: TopK  # These two have rows only for evaluation's baselines.
    next_month: TopK
    wide_20: TopK  # article → the next three, by 1 / distance², and a quarter of that backwards
    wide_240: TopK
    wide_day: TopK
    wide_month: TopK
    co_read: TopK  # article → others of the same session
    returning: TopK  # article → what its readers read on a later visit
    by_place: TopK
    after_category: TopK  # category → the next article in the session
    by_taste: TopK  # category → what its readers read on a later visit
    by_context: ContextCounts
    # A cache of when an article was read in a place. A pair pushes out another in its slot.
    local_keys: np.ndarray  # [slots]
    local_reads: np.ndarray  # [slots, 2], the latest read and the one before


class Read(NamedTuple):
    """A click on an article that is new to its session, as rows."""

    time: float
    session: np.ndarray  # The article is its last.
    history: np.ndarray
    places: np.ndarray
    lineage: np.ndarray
    context: np.ndarray


def new_counts(articles: int, places: int, for_baselines: bool) -> Counts:
    return Counts(
        clock=np.full(3, -np.inf).view(_CLOCK),
        factors=np.ones(SCALES),
        clicks=np.zeros(articles, np.int64),
        first_click=np.full(articles, np.inf),
        last_click=np.full(articles, -np.inf),
        popularity=np.zeros((articles, SCALES)),
        onward=np.zeros((articles, SCALES)),
        shown=np.zeros((articles, SCALES)),
        taken=np.zeros((articles, SCALES)),
        trending=new_top_k(1, 128, M5),
        popular=new_top_k(1, 1024, M60),
        popular_day=new_top_k(1, 128, DAY),
        popular_month=new_top_k(1, 128, MONTH),
        next_now=new_top_k(articles, 64, M20),
        next_today=new_top_k(articles, 64, M240),
        next_day=new_top_k(articles * for_baselines, 32, DAY),
        next_month=new_top_k(articles * for_baselines, 32, MONTH),
        wide_20=new_top_k(articles, 48, M20),
        wide_240=new_top_k(articles, 48, M240),
        wide_day=new_top_k(articles, 32, DAY),
        wide_month=new_top_k(articles, 32, MONTH),
        co_read=new_top_k(articles, 64, M240),
        returning=new_top_k(articles, 48, M240),
        by_place=new_top_k(places, 128, M60),
        after_category=new_top_k(CATEGORY_ROWS, 64, M60),
        by_taste=new_top_k(CATEGORY_ROWS, 96, M60),
        by_context=new_context_counts(),
        local_keys=np.zeros(_LOCAL_SLOTS, np.int64),
        local_reads=np.zeros((_LOCAL_SLOTS, 2)),
    )


@compiled
def top_ks(counts: Counts) -> tuple[TopK, ...]:
    return (
        counts.trending,
        counts.popular,
        counts.popular_day,
        counts.popular_month,
        counts.next_now,
        counts.next_today,
        counts.next_day,
        counts.next_month,
        counts.wide_20,
        counts.wide_240,
        counts.wide_day,
        counts.wide_month,
        counts.co_read,
        counts.returning,
        counts.by_place,
        counts.after_category,
        counts.by_taste,
    )


@compiled
def advance(counts: Counts, time: float) -> None:
    """Move the clock to a time that two clicks in a row have reached.

    So a lone click with a wrong date does not make everything else look old.
    """
    clock = counts.clock[0]
    clock.now = max(clock.now, min(time, clock.previous))
    clock.previous = time
    if clock.origin == -np.inf:
        clock.origin = clock.now
    elif clock.now - clock.origin > _RESCALE_AFTER:
        set_decay(counts, clock.now)
        factors = counts.factors
        for row in range(len(counts.clicks)):
            if counts.clicks[row]:
                for scale in range(SCALES):
                    counts.popularity[row, scale] *= factors[scale]
                    counts.onward[row, scale] *= factors[scale]
            if counts.shown[row, MONTH] or counts.taken[row, MONTH]:
                for scale in range(SCALES):
                    counts.shown[row, scale] *= factors[scale]
                    counts.taken[row, scale] *= factors[scale]
        context.rescale(counts.by_context, factors[M60], factors[M20])
        for each in top_ks(counts):
            top_k.rescale(each, factors[each.scale])
        clock.origin = clock.now


@compiled
def set_decay(counts: Counts, time: float) -> None:
    _set_factors(counts, time, -1.0)


@compiled
def decay_at(counts: Counts, time: float, scale: int) -> float:
    """Unlike `set_decay`, this goes on while no clicks come."""
    origin = counts.clock[0].origin
    return 1.0 if origin == -np.inf else np.exp((origin - time) / TAUS[scale])


@compiled
def _set_factors(counts: Counts, time: float, sign: float) -> None:
    """With sign 1, what a click at `time` weighs. With -1, what turns weights into counts then."""
    clock = counts.clock[0]
    since = 0.0 if clock.origin == -np.inf else min(time, clock.now + _LEAD) - clock.origin
    for scale in range(SCALES):
        counts.factors[scale] = np.exp(sign * since / TAUS[scale])


@compiled
def count_click(counts: Counts, article: int, time: float) -> None:
    counts.clicks[0] += 1
    counts.clicks[article] += 1
    if counts.clicks[article] == 1 or time > counts.clock[0].now - _STRAY:
        counts.first_click[article] = min(counts.first_click[article], time)
    counts.last_click[article] = max(counts.last_click[article], time)


@compiled
def count_in(counts: Counts, table: np.ndarray, articles: np.ndarray, time: float) -> None:
    """`table` is `shown` or `taken`."""
    _set_factors(counts, time, 1.0)
    for article in articles:
        for scale in range(SCALES if article else 0):
            table[0, scale] += counts.factors[scale]
            table[article, scale] += counts.factors[scale]


@compiled
def count_read(counts: Counts, articles: Articles, read: Read) -> None:
    _set_factors(counts, read.time, 1.0)
    weights, article, before = counts.factors, read.session[-1], read.session[:-1]
    for scale in range(SCALES):
        counts.popularity[0, scale] += weights[scale]
        counts.popularity[article, scale] += weights[scale]
        if len(before):
            counts.onward[0, scale] += weights[scale]
            counts.onward[article, scale] += weights[scale]
    for top in (counts.trending, counts.popular, counts.popular_day, counts.popular_month):
        exact = counts.popularity[:, top.scale]
        top_k.update(top, article, exact[article], exact[0])
    keys = articles.keys
    for node in read.lineage[1:]:
        _note_local_read(counts, keys[article], node, read.time)
    for place in read.places:
        if place:
            _add(counts.by_place, place, article, weights, keys)
    onward = weights[M20] if len(before) else 0.0
    context.count(counts.by_context, read.context, keys[article], weights[M60], onward)
    for back, other in enumerate(before[: -_WIDE_SPAN - 1 : -1]):
        for top in (counts.wide_20, counts.wide_240, counts.wide_day, counts.wide_month):
            weight = weights[top.scale] / (1 + back) ** 2
            add(top, int(other), int(article), weight, keys)
            add(top, int(article), int(other), _BACKWARDS * weight, keys)
    if len(before):
        for top in (counts.next_now, counts.next_today, counts.next_day, counts.next_month):
            if len(top.totals):
                _add(top, before[-1], article, weights, keys)
        _add(counts.after_category, articles.category[before[-1]], article, weights, keys)
    for other in before[-CO_READ_SPAN:]:
        if other:
            _add(counts.co_read, other, article, weights, keys)
            _add(counts.co_read, article, other, weights, keys)
    for other in read.history[-RETURNING_SPAN:]:
        _add(counts.returning, other, article, weights, keys)
        _add(counts.by_taste, articles.category[other], article, weights, keys)


@compiled
def _add(each: TopK, row: int, article: int, weights: np.ndarray, keys: np.ndarray) -> None:
    add(each, int(row), int(article), weights[each.scale], keys)


@compiled
def _note_local_read(counts: Counts, article_key: int, place_node: int, time: float) -> None:
    key = article_key ^ place_node
    reads = counts.local_reads[key % _LOCAL_SLOTS]
    if counts.local_keys[key % _LOCAL_SLOTS] != key:
        counts.local_keys[key % _LOCAL_SLOTS], reads[0], reads[1] = key, -np.inf, -np.inf
    reads[0], reads[1] = max(reads[0], time), max(reads[1], min(reads[0], time))


@compiled
def read_twice_since(counts: Counts, article_key: int, place_node: int, since: float) -> bool:
    key = article_key ^ place_node
    slot = key % _LOCAL_SLOTS
    return bool(counts.local_keys[slot] == key and counts.local_reads[slot, 1] >= since)


def by_article(counts: Counts) -> list[TopK]:
    """Those that have a row for each article."""
    rules = counts.next_now, counts.next_today, counts.next_day, counts.next_month
    wide = counts.wide_20, counts.wide_240, counts.wide_day, counts.wide_month
    return [top for top in (*rules, *wide, counts.co_read, counts.returning) if len(top.totals)]


def forget_articles(counts: Counts, rows: np.ndarray) -> None:
    counts.clicks[rows] = counts.popularity[rows] = counts.onward[rows] = 0
    counts.shown[rows] = counts.taken[rows] = 0
    counts.first_click[rows], counts.last_click[rows] = np.inf, -np.inf
    for each in by_article(counts):
        top_k.clear_rows(each, rows)
    dropped = np.zeros(len(counts.clicks), bool)
    dropped[rows] = True
    for field in counts:
        if isinstance(field, TopK):
            top_k.drop_articles(field, dropped)


def add_reads_of(counts: Counts, other: int, row: int) -> None:
    """Two rows have turned out to be one article."""
    for array in (counts.clicks, counts.popularity, counts.onward):
        array[row] += array[other]
    counts.first_click[row] = counts.first_click[[row, other]].min()
    counts.last_click[row] = counts.last_click[[row, other]].max()
