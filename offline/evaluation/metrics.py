"""The metrics, for each case. Their mean over the cases is what is reported."""

from typing import NamedTuple

import numpy as np
import polars as pl

TOP = 10
_DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)
_UNCLICKED = 0.02  # The relevance of an article that was not clicked, as in CHAMELEON.


def accuracy(ranks: np.ndarray, candidates: np.ndarray) -> dict[str, np.ndarray]:
    """A next article in third place scores HR 1, NDCG 1 / log₂(4) = 0.5 and MRR 1 / 3.

    AUC is the share of the other candidates that it beat. Its rank is infinite if it was no
    candidate, and then all four are 0.
    """
    hits = ranks <= TOP
    return {
        f"hr@{TOP}": hits.astype(float),
        f"ndcg@{TOP}": hits / np.log2(ranks + 1),
        f"mrr@{TOP}": hits / ranks,
        "auc": (1 - (ranks - 1) / (candidates - 1).clip(min=1)).clip(min=0),
    }


def impression_accuracy(
    scores: np.ndarray, shown: np.ndarray, clicked: np.ndarray
) -> dict[str, np.ndarray]:
    """MIND's metrics, from three [impressions, candidates]. MRR is the mean over the clicked.

    Tied articles share their places, so the order in which they were listed gives nothing away.
    """
    impression, at = clicked.nonzero()
    own, others, shown = scores[impression, at, None], scores[impression], shown[impression]
    above, tied = ((others > own) & shown).sum(1), ((others == own) & shown).sum(1)
    passed = shown & ~clicked[impression]
    clicks, ranks = clicked.sum(1), np.arange(1, scores.shape[1] + 1)

    def total(gains: np.ndarray) -> np.ndarray:
        running = np.append(0, gains.cumsum())
        return np.bincount(impression, (running[above + tied] - running[above]) / tied)

    def ndcg(top: int) -> np.ndarray:
        gains = (ranks <= top) / np.log2(ranks + 1)
        return total(gains) / gains.cumsum()[clicks - 1]

    beaten = (((others < own) + (others == own) / 2) * passed).sum(1) / passed.sum(1)
    return {
        "auc": np.bincount(impression, beaten) / clicks,
        "mrr": total(1 / ranks) / clicks,
        "ndcg@5": ndcg(5),
        f"ndcg@{TOP}": ndcg(TOP),
        f"hr@{TOP}": total(ranks <= TOP) / clicks,
    }


def relevance(ranks: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """[cases] and whether each place of the list is filled [cases, TOP] → [cases, TOP]"""
    return np.where(np.arange(1, TOP + 1) == ranks[:, None], 1, _UNCLICKED) * listed


def novelty(relevant: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """ESI-RR = Σ disc(k) rel(k) (-log₂ p(k)) / Σ disc(k), where p is the share of recent reads."""
    return (_DISCOUNTS * relevant * -np.log2(shares)).sum(1) / _weight(relevant > 0)


def diversity(relevant: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """EILD-RR: each article's distance to those below it, weighted by rank and relevance.

    Σ_k disc(k) rel(k) [Σ_{l>k} disc(l - k) rel(l) d(k, l) / Σ_{l>k} disc(l - k) rel(l)] / Σ disc(k)
    """
    below = np.arange(TOP) - np.arange(TOP)[:, None] - 1  # [k, l]
    weights = np.where(below >= 0, _DISCOUNTS[below], 0) * relevant[:, None]
    totals = weights.sum(2)
    mean_distances = (weights * distances).sum(2) / np.where(totals > 0, totals, 1)
    return (_DISCOUNTS * relevant * mean_distances).sum(1) / _weight(totals > 0)


def _weight(counted: np.ndarray) -> np.ndarray:
    return (_DISCOUNTS * counted).sum(1).clip(min=1)


class Estimate(NamedTuple):
    mean: float
    margin: float  # Half of the 95% confidence interval.


def estimate(values: pl.Series, readers: pl.Series) -> Estimate:
    """One reader's cases are alike, so the interval treats readers, not cases, as independent."""
    mean = float(values.to_numpy().mean())
    frame = pl.DataFrame({"reader": readers, "residual": values - mean})
    sums = frame.group_by("reader").sum()["residual"].to_numpy()
    variance = (sums**2).sum() * len(sums) / max(len(sums) - 1, 1)
    return Estimate(mean, 1.96 * float(variance) ** 0.5 / len(values))
