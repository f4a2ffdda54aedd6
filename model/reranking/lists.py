"""From a ranker's scores to the lists that readers get, by the newsroom's rules."""

from typing import NamedTuple

import numpy as np

from dateline.settings import Settings
from model.compiled import by_reference, compiled, compiled_entry
from model.rankers.batch import RankingBatch
from model.reranking.reasons import Reason
from model.state.catalog import Catalog
from model.state.editorial_rules import PIN
from model.state.id_map import row_of
from model.state.minhash import same_story

_USED, _OLDER, _IN_POOL, _PINNED = range(4)  # A candidate's tier. A higher one is listed first.
_DRAWS = 10_000


class Lists(NamedTuple):
    """[clicks, the longest limit], best first. Node 0 pads."""

    positions: np.ndarray  # In the shortlist.
    nodes: np.ndarray
    scores: np.ndarray
    reasons: np.ndarray


class _Reranking(NamedTuple):
    batch: RankingBatch
    lists: Lists
    scores: np.ndarray  # [clicks, shortlist]
    tiers: np.ndarray  # [shortlist], of the click in hand
    per_category: int
    hide_duplicates: bool
    explore: float
    categories: np.ndarray
    signatures: np.ndarray


def make_lists(
    batch: RankingBatch, scores: np.ndarray, catalog: Catalog, settings: Settings
) -> Lists:
    shape = len(scores), int(batch.limits.max(initial=1))
    lists = Lists(
        positions=np.zeros(shape, np.int64),
        nodes=np.zeros(shape, np.int32),
        scores=np.zeros(shape),
        reasons=np.zeros(shape, np.uint8),
    )
    reranking = _Reranking(
        batch=RankingBatch(*map(np.ascontiguousarray, batch)),
        lists=lists,
        scores=np.array(scores, np.float64, order="C"),
        tiers=np.empty(batch.candidates.shape[1], np.uint8),
        per_category=settings.max_per_category or shape[1],
        hide_duplicates=settings.hide_duplicates,
        explore=float(settings.explore),
        categories=catalog.articles.category,
        signatures=catalog.signatures,
    )
    _rerank(reranking)
    return lists


@compiled_entry
def _rerank(reranking: _Reranking) -> None:
    work = by_reference(reranking)
    for click in range(len(work.scores)):
        _apply_editorial_rules(work, click)
        _fill_list(work, click)


@compiled
def _apply_editorial_rules(work: _Reranking, click: int) -> None:
    scores, tiers = work.scores[click], work.tiers
    for at, node in enumerate(work.batch.candidates[click]):
        score, factor = scores[at] if scores[at] > 0 else 0.0, work.batch.boosts[click, at]
        if not node:
            tiers[at] = _USED
        elif factor == PIN:
            tiers[at], scores[at] = _PINNED, 1
        else:  # A boost multiplies the odds, so that the score stays below 1.
            older = work.batch.reasons[click, at] == Reason.OLDER.value
            tiers[at] = _OLDER if older and not work.batch.quiet[click] else _IN_POOL
            scores[at] = score * factor / (1 + score * (factor - 1))


@compiled
def _fill_list(work: _Reranking, click: int) -> None:
    batch, lists, scores, tiers = work.batch, work.lists, work.scores[click], work.tiers
    limit, seed = batch.limits[click], batch.seeds[click]
    # The last slots explore: `explore` of all slots, on average.
    exploring = int(work.explore * limit + seed % _DRAWS / _DRAWS)
    length, ceiling = 0, 1.0
    while length < limit:
        at = _best(tiers, scores)
        if tiers[at] == _USED:
            break
        reason, pinned = batch.reasons[click, at], tiers[at] == _PINNED
        if length >= limit - exploring and not pinned:
            drawn = _draw_untried(tiers, batch.untried[click], seed // _DRAWS + length)
            if drawn >= 0:
                at, reason = drawn, Reason.NEW.value
        tiers[at], node = _USED, batch.candidates[click, at]
        if pinned or _adds_to(work, row_of(node), lists.nodes[click, :length], batch.read[click]):
            ceiling = min(scores[at], ceiling)
            lists.positions[click, length], lists.nodes[click, length] = at, node
            lists.scores[click, length], lists.reasons[click, length] = ceiling, reason
            length += 1


@compiled
def _best(tiers: np.ndarray, scores: np.ndarray) -> int:
    """Ties go by the shortlist's order."""
    best, tier, score = 0, tiers[0], scores[0]
    for at in range(1, len(tiers)):
        if tiers[at] > tier or (tiers[at] == tier and scores[at] > score):
            best, tier, score = at, tiers[at], scores[at]
    return best


@compiled
def _draw_untried(tiers: np.ndarray, untried: np.ndarray, draw: int) -> int:
    count = 0
    for at in range(len(tiers)):
        count += untried[at] and tiers[at] != _USED
    draw %= max(count, 1)
    for at in range(len(tiers)):
        if untried[at] and tiers[at] != _USED:
            if not draw:
                return at
            draw -= 1
    return -1


@compiled
def _adds_to(work: _Reranking, row: int, listed: np.ndarray, read: np.ndarray) -> bool:
    category, of_category = work.categories[row], 0
    for node in listed:
        of_category += category != 0 and work.categories[row_of(node)] == category
    if work.hide_duplicates and work.signatures[row, 0]:
        for nodes in (listed, read):
            for node in nodes:
                if same_story(work.signatures, row, row_of(node)):
                    return False
    return of_category < work.per_category
