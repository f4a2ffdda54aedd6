"""Sequential rules over the last three articles, with memories from 20 minutes to 30 days.

Which memory is best depends on a site's traffic, and on how long its articles live. The BACKOFF
signals need no choice: each memory is the prior of the next shorter, so a short one speaks only as
far as it has clicks.
"""

import numpy as np

from model.compiled import compiled
from model.retrieval.query import Query
from model.retrieval.shortlist import candidates
from model.signals.popularity import FLOOR, POPULAR_5, POPULAR_240, POPULAR_DAY, POPULAR_MONTH
from model.signals.registry import signal
from model.signals.smoothing import add_counts, evidence
from model.state.counts import DAY, M5, M20, M60, M240, MONTH, decay_at
from model.state.top_k import TopK

_WEIGHTS = 1.0, 0.3, 0.09  # Of the last article, and of the two before.
_TOTAL = sum(_WEIGHTS)
_PRIOR_READS, _PRIOR_RULES = 100.0, 40.0  # What a longer memory is worth to a shorter.
_NEGLIGIBLE = 0.01


@compiled
def _rules(query: Query, out: np.ndarray, top: TopK, prior: np.ndarray) -> None:
    """With popularity as one prior observation."""
    rest = 1.0
    for back, row in enumerate(query.session[:-4:-1]):
        unit = _WEIGHTS[back] / _TOTAL / (evidence(query, top, row) + 1)
        rest -= add_counts(query, out, top, row, unit)
    _add_prior(out, prior, rest)


@compiled
def _add_prior(out: np.ndarray, prior: np.ndarray, weight: float) -> None:
    for at in range(len(out)):
        out[at] += prior[at] * np.float32(max(weight, 1e-6))


@signal
def WIDE_20(query: Query, out: np.ndarray) -> None:
    _rules(query, out, query.counts.wide_20, query.signals[POPULAR_5])


@signal
def WIDE_240(query: Query, out: np.ndarray) -> None:
    _rules(query, out, query.counts.wide_240, query.signals[POPULAR_240])


@signal
def WIDE_DAY(query: Query, out: np.ndarray) -> None:
    _rules(query, out, query.counts.wide_day, query.signals[POPULAR_DAY])


@signal
def WIDE_MONTH(query: Query, out: np.ndarray) -> None:
    _rules(query, out, query.counts.wide_month, query.signals[POPULAR_MONTH])


@signal
def POPULAR_BACKOFF(query: Query, out: np.ndarray) -> None:
    weights, rest = query.counts.popularity, 1.0
    out[:] = FLOOR
    for scale in (M5, M20, M60, M240, DAY, MONTH):
        decay = decay_at(query.counts, query.now, scale)
        unit = rest / (weights[0, scale] * decay + (_PRIOR_READS if scale != MONTH else 1e-9))
        for at, row in enumerate(candidates(query)):
            out[at] += weights[row, scale] * decay * unit
        rest = _PRIOR_READS * unit
        if rest < _NEGLIGIBLE:
            break


@signal
def RULE_BACKOFF(query: Query, out: np.ndarray) -> None:
    counts, rest = query.counts, 1.0
    for back, row in enumerate(query.session[:-4:-1]):
        weight = _WEIGHTS[back] / _TOTAL
        for top in (counts.wide_20, counts.wide_240, counts.wide_day, counts.wide_month):
            strength = _PRIOR_RULES if top.scale != MONTH else 1.0
            unit = weight / (evidence(query, top, row) + strength)
            rest -= add_counts(query, out, top, row, unit)
            weight = strength * unit
            if weight < _NEGLIGIBLE:
                break
    _add_prior(out, query.signals[POPULAR_BACKOFF], rest)
