"""The baselines' own scores and candidates, which only evaluation asks for.

Item-kNN counts the sessions that hold both the last article and the candidate. V-SkNN lets each
session that shares any article vote, by a similarity that favours the later articles. Both discount
a session by its age, which news needs. The constants were tuned on Globo.
"""

from typing import NamedTuple

import numpy as np

from model.compiled import compiled
from model.retrieval.query import Query
from model.retrieval.shortlist import candidates, offer, take
from model.signals.popularity import POPULAR_5, POPULAR_20, POPULAR_240, POPULAR_DAY, POPULAR_MONTH
from model.signals.smoothing import add_counts, smooth
from model.state.counts import DAY, M20, M240, MONTH, TAUS
from model.state.id_map import ROW
from model.state.session_graph import RING

ITEM_KNN, V_SKNN, RULES = range(3)
KINDS = 3
MEMORIES = M20, M240, DAY, MONTH
OWN_CANDIDATES = 200  # For all baselines together, beyond the shortlist.
_OWN = 12  # Of each.
_SAMPLE = 1000  # The latest entries that hold each of the session's articles.
_ARTICLES = 4  # How many of those, from the last.
_POPULARITY_POWERS = 0.15, 0.25  # Divided by. A cosine's 0.5 does far worse on news.
_PRIORS = 1.0, 0.3
_MET = 1 << 14


class Votes(NamedTuple):
    """Scratch."""

    votes: np.ndarray  # [articles, 2, MEMORIES]
    voted: np.ndarray  # [articles]: those that have any; 0 after the last
    met: np.ndarray  # [_MET], a hash set of sessions
    recency: np.ndarray  # [MEMORIES]
    best: np.ndarray  # [_OWN]


def new_votes(articles: int) -> Votes:
    return Votes(
        votes=np.zeros((articles, 2, len(MEMORIES))),
        voted=np.zeros(articles + 1, ROW),
        met=np.zeros(_MET, np.int64),
        recency=np.zeros(len(MEMORIES)),
        best=np.zeros(_OWN, ROW),
    )


@compiled
def take_baselines_own(query: Query, scratch: Votes) -> None:
    """Add what each baseline would put first, whatever the shortlist has."""
    counts = query.counts
    for top in (counts.trending, counts.popular, counts.popular_day, counts.popular_month):
        take(query, top.articles[0], _OWN)
    for top in (counts.next_now, counts.next_today, counts.next_day, counts.next_month):
        take(query, top.articles[query.last], _OWN)
    for top in (counts.wide_20, counts.wide_240, counts.wide_day, counts.wide_month):
        for row in query.session[:-4:-1]:
            take(query, top.articles[row], _OWN)
    _count_votes(query, scratch)
    for kind in range(2):
        for memory in range(len(MEMORIES)):
            _take_most_voted(query, scratch, scratch.votes[:, kind, memory])


@compiled
def score_baselines(query: Query, scratch: Votes, out: np.ndarray) -> None:
    """Fill `out`, [KINDS, MEMORIES, candidates], which is zero. It follows the signals."""
    counts, priors = query.counts, (POPULAR_20, POPULAR_240, POPULAR_DAY, POPULAR_MONTH)
    rules = counts.next_now, counts.next_today, counts.next_day, counts.next_month
    for memory in range(len(MEMORIES)):
        shares = query.signals[priors[memory]]  # Popularity stands in where no session speaks.
        for at, row in enumerate(candidates(query)):
            for kind in range(2):
                votes = scratch.votes[row, kind, memory] + _PRIORS[kind] * shares[at]
                out[kind, memory, at] = votes / shares[at] ** _POPULARITY_POWERS[kind]
        total = add_counts(query, out[RULES, memory], rules[memory], query.last, 1.0)
        smooth(out[RULES, memory], total, shares if memory else query.signals[POPULAR_5], 1.0)
    for row in scratch.voted:
        if not row:
            break
        scratch.votes[row, :, :] = 0


@compiled
def _count_votes(query: Query, scratch: Votes) -> None:
    graph, session, voted = query.graph, query.session, 0
    scratch.met[:] = 0
    _meet(scratch.met, query.session_id)
    for back in range(min(len(session), _ARTICLES)):
        article = session[-1 - back]
        entry = graph.latest[article]
        for _ in range(_SAMPLE):
            if entry <= max(0, graph.entries[0] - RING):
                break
            at, length, similarity = entry % RING, 0, 0.0
            for column, other in enumerate(graph.articles[at]):
                if not other:
                    break
                length += 1
                if other == article:
                    entry -= graph.steps[at, column]
                for distance in range(min(len(session), _ARTICLES)):
                    similarity += (other == session[-1 - distance]) / (1 + distance) ** 2
            if not _meet(scratch.met, graph.sessions[at]):
                continue
            for memory, scale in enumerate(MEMORIES):
                age = max(query.now - graph.times[at], 0)
                scratch.recency[memory] = np.exp(-age / TAUS[scale]) + 1e-30
            for other in graph.articles[at, :length]:
                if not scratch.votes[other, V_SKNN, 0]:
                    scratch.voted[voted], voted = other, voted + 1
                for memory, recency in enumerate(scratch.recency):
                    scratch.votes[other, ITEM_KNN, memory] += recency * (back == 0)
                    scratch.votes[other, V_SKNN, memory] += recency * similarity / length
    scratch.voted[voted] = 0


@compiled
def _take_most_voted(query: Query, scratch: Votes, votes: np.ndarray) -> None:
    best = scratch.best
    best[:] = 0
    for row in scratch.voted:
        if not row:
            break
        at = _OWN - 1
        if votes[row] > votes[best[at]] and query.shortlist.position[row] >= 0:
            while at and votes[best[at - 1]] < votes[row]:
                best[at], at = best[at - 1], at - 1
            best[at] = row
    for row in best:
        if row:
            offer(query, row)


@compiled
def _meet(met: np.ndarray, session: int) -> bool:
    """Whether this is the first entry of the session, which is its latest."""
    at = session % _MET
    while met[at] and met[at] != session:
        at = (at + 1) % _MET
    first = not met[at]
    met[at] = session
    return first
