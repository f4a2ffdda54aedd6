"""Decayed counts of articles, with a fixed number kept for each row.

A click at time t adds exp(t / τ), and nothing is ever decayed in place. So the order of arrival
does not matter, and as weights only grow, a row stays sorted at the cost of a few swaps.

An article that is too light for a full row gathers weight in one of the row's hash buckets, until
it outweighs the last. Articles that share a bucket contest it by a vote, as in the Elastic sketch
(Yang et al., 2018). So a count can be too low, and never too high.
"""

from typing import NamedTuple

import numpy as np

from model.compiled import compiled, compiled_entry
from model.state.id_map import ROW

_AGAINST = 0.5  # What a rival's click takes from the article in a bucket, of its own weight.


class TopK(NamedTuple):
    articles: np.ndarray  # [rows, kept], heaviest first; 0 after the last
    weights: np.ndarray  # [rows, kept]
    buckets: np.ndarray  # [rows, kept], articles that are not kept, by their keys
    bucket_weights: np.ndarray  # [rows, kept]
    totals: np.ndarray  # [rows], with what was not kept
    scale: int  # Which time scale decays it.


def new_top_k(rows: int, kept: int, scale: int) -> TopK:
    return TopK(
        articles=np.zeros((rows, kept), ROW),
        weights=np.zeros((rows, kept), np.float32),
        buckets=np.zeros((rows, kept), ROW),
        bucket_weights=np.zeros((rows, kept), np.float32),
        totals=np.zeros(rows, np.float64),
        scale=scale,
    )


@compiled
def add(top: TopK, row: int, article: int, weight: float, keys: np.ndarray) -> None:
    """`keys` holds a hash of each article's id."""
    top.totals[row] += weight
    articles, weights = top.articles[row], top.weights[row]
    at = _slot(articles, article)
    if articles[at] == article:
        _move_up(articles, weights, at, article, weights[at] + weight)
        return
    if articles[at]:
        bucket = keys[article] % len(articles)
        if top.buckets[row, bucket] == article:
            weight += top.bucket_weights[row, bucket]
            top.buckets[row, bucket] = top.bucket_weights[row, bucket] = 0
        if weight < weights[at]:
            _contest(top, row, article, weight, keys)
            return
        _contest(top, row, int(articles[at]), float(weights[at]), keys)
    _move_up(articles, weights, at, article, weight)


@compiled
def update(top: TopK, article: int, weight: float, total: float) -> None:
    """In place of `add`, for a single row whose exact weights are kept elsewhere."""
    top.totals[0] = total
    articles, weights = top.articles[0], top.weights[0]
    at = _slot(articles, article)
    if articles[at] == article or weight >= weights[at]:
        _move_up(articles, weights, at, article, weight)


@compiled
def _slot(articles: np.ndarray, article: int) -> int:
    """The article's own, else the first that is free, else the last."""
    at = 0
    while at < len(articles) - 1 and articles[at] != article and articles[at] != 0:
        at += 1
    return at


@compiled
def _move_up(
    articles: np.ndarray, weights: np.ndarray, at: int, article: int, weight: float
) -> None:
    while at > 0 and weights[at - 1] <= weight:
        articles[at], weights[at] = articles[at - 1], weights[at - 1]
        at -= 1
    articles[at], weights[at] = article, weight


@compiled
def _contest(top: TopK, row: int, article: int, weight: float, keys: np.ndarray) -> None:
    bucket = keys[article] % top.buckets.shape[1]
    if weight >= top.bucket_weights[row, bucket]:
        top.buckets[row, bucket], top.bucket_weights[row, bucket] = article, weight
    else:
        top.bucket_weights[row, bucket] -= _AGAINST * weight


@compiled
def rescale(top: TopK, factor: float) -> None:
    for row in range(len(top.totals)):
        if top.totals[row] > 0:
            top.totals[row] *= factor
            for at in range(top.weights.shape[1]):
                top.weights[row, at] *= factor
                if top.buckets[row, at]:  # Memory that is never written is never taken.
                    top.bucket_weights[row, at] *= factor


def clear_rows(top: TopK, rows: np.ndarray) -> None:
    top.articles[rows] = top.weights[rows] = top.totals[rows] = 0
    overflowed = rows[top.buckets[rows].any(axis=1)]
    top.buckets[overflowed] = top.bucket_weights[overflowed] = 0


@compiled_entry
def drop_articles(top: TopK, dropped: np.ndarray) -> None:
    """Take the articles marked in `dropped` out of every row."""
    for row in range(len(top.totals)):
        articles, weights = top.articles[row], top.weights[row]
        kept = 0
        for at in range(len(articles)):
            article, weight = articles[at], weights[at]
            if dropped[top.buckets[row, at]]:
                top.buckets[row, at] = top.bucket_weights[row, at] = 0
            if article:
                articles[at] = weights[at] = 0
                if not dropped[article]:
                    articles[kept], weights[kept] = article, weight
                    kept += 1
