"""From the rows of a decayed top-k to each candidate's share of them."""

import numpy as np

from model.compiled import compiled
from model.retrieval.query import Query
from model.retrieval.shortlist import candidates
from model.state.top_k import TopK

_FEW = 10  # clicks


@compiled
def evidence(query: Query, top: TopK, row: int) -> float:
    """The row's decayed count of clicks."""
    return top.totals[row] * query.counts.factors[top.scale]


@compiled
def add_counts(query: Query, out: np.ndarray, top: TopK, row: int, unit: float) -> float:
    """Add a row's counts, times `unit`, to the candidates among them. Return the row's total."""
    if not row:
        return 0.0
    unit *= query.counts.factors[top.scale]
    position, weights = query.shortlist.position, top.weights[row]
    for at, article in enumerate(top.articles[row]):
        if not article:
            break
        place = position[article]  # A branch on it would be mispredicted half of the time.
        out[max(place, 1) - 1] += weights[at] * np.float32(unit) * np.float32(place > 0)
    return top.totals[row] * unit


@compiled
def add_vote(query: Query, out: np.ndarray, top: TopK, row: int) -> float:
    """Give the row one vote in all, or less if it rests on few clicks."""
    return add_counts(query, out, top, row, 1 / (evidence(query, top, row) + _FEW))


@compiled
def smooth(out: np.ndarray, total: float, prior: np.ndarray, strength: float) -> None:
    """Turn counts into shares, with `prior` worth `strength` observations."""
    own, borrowed = np.float32(1 / (total + strength)), np.float32(strength / (total + strength))
    for at in range(len(out)):
        out[at] = out[at] * own + prior[at] * borrowed


@compiled
def to_lift(query: Query, out: np.ndarray, shares: np.ndarray) -> None:
    for at in range(len(candidates(query))):
        out[at] /= shares[at]
