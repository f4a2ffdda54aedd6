from math import log2

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

from offline.evaluation import metrics


def test_accuracy():
    found = metrics.accuracy(np.array([3, 11, np.inf]), np.array([5, 21, 100]))
    expected = [[1, 0, 0], [0.5, 0, 0], [1 / 3, 0, 0], [0.5, 0.5, 0]]
    np.testing.assert_allclose(list(found.values()), expected)


@pytest.mark.parametrize("length", [2, 4, 10])
def test_novelty_and_diversity_against_plain_loops(length):
    random = np.random.default_rng(length)
    shares, distances = random.uniform(0.001, 0.2, 10), random.random((10, 10))
    rel = [1 if k == 1 else 0.02 for k in range(length)]
    disc = [1 / log2(k + 2) for k in range(length)]
    esi = sum(disc[k] * rel[k] * -log2(shares[k]) for k in range(length)) / sum(disc)
    eild = 0
    for k in range(length - 1):
        weights = {later: disc[later - k - 1] * rel[later] for later in range(k + 1, length)}
        below = sum(weight * distances[k, later] for later, weight in weights.items())
        eild += disc[k] * rel[k] * below / sum(weights.values()) / sum(disc[:-1])

    relevant = metrics.relevance(np.array([2]), (np.arange(10) < length)[None])
    assert metrics.novelty(relevant, shares[None]) == pytest.approx([esi])
    assert metrics.diversity(relevant, distances[None]) == pytest.approx([eild])


def test_the_interval_does_not_shrink_when_a_reader_repeats_themself():
    values = np.random.default_rng(0).random(400)
    alone = metrics.estimate(pl.Series(values), pl.Series(range(400)))
    assert alone.margin == pytest.approx(1.96 * values.std(ddof=1) / 20)
    repeated = metrics.estimate(pl.Series(values.repeat(9)), pl.Series(np.arange(400).repeat(9)))
    assert repeated == pytest.approx(alone)


@pytest.mark.parametrize("levels", [1, 4, 10**6])
def test_minds_metrics_against_scikit_learn(levels):
    random = np.random.default_rng(levels)
    scores, lengths = random.integers(levels, size=(50, 30)) / levels, random.integers(3, 31, 50)
    shown = np.arange(30) < lengths[:, None]
    clicked = (random.random((50, 30)) < 0.2) & shown
    clicked[:, :2] = True, False
    found = metrics.impression_accuracy(scores, shown, clicked)
    for row, length in enumerate(lengths):
        truth, given = clicked[row, :length], scores[row, :length]
        assert found["auc"][row] == pytest.approx(roc_auc_score(truth, given))
        for top in (5, 10):
            assert found[f"ndcg@{top}"][row] == pytest.approx(ndcg_score([truth], [given], k=top))
        if len(set(given)) == length:  # MIND's own script, which leaves ties to chance.
            in_order = truth[given.argsort()[::-1]]
            assert found["mrr"][row] == pytest.approx(
                sum(in_order / range(1, length + 1)) / sum(truth)
            )
