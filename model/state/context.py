"""A click's context, such as its device, as rows; and what is read in each.

Each name has a range of rows, which its values share by their hashes. So no number of distinct
values takes more memory, or crowds out another name's.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dateline.records.events import Context, fingerprint
from model.compiled import compiled

_RANGES, _VALUES = 61, 127
CONTEXT_ROWS = 1 + _RANGES * _VALUES
READS, ONWARD = range(2)  # All reads, and those that continue a session.
_SLOTS = 1 << 18


class ContextCounts(NamedTuple):
    """Decayed weights. Pairs of a row and an article that share a slot add up."""

    weights: np.ndarray  # [_SLOTS, 2]
    totals: np.ndarray  # [CONTEXT_ROWS, 2]


def new_context_counts() -> ContextCounts:
    return ContextCounts(np.zeros((_SLOTS, 2), np.float32), np.zeros((CONTEXT_ROWS, 2)))


@lru_cache(maxsize=5000)
def context_rows(context: Context) -> tuple[int, ...]:
    return tuple(
        1 + fingerprint(name) % _RANGES * _VALUES + fingerprint(value) % _VALUES
        for name, value in context
    )


@compiled
def slot(row: int, article_key: int) -> int:
    return (article_key + row * 0x9E3779B1) & (_SLOTS - 1)


@compiled
def count(
    counts: ContextCounts, rows: np.ndarray, article_key: int, weight: float, onward: float
) -> None:
    for row in rows:
        if row:
            for kind, added in enumerate((weight, onward)):
                counts.weights[slot(row, article_key), kind] += added
                counts.totals[row, kind] += added


@compiled
def rescale(counts: ContextCounts, factor: float, onward: float) -> None:
    for kind, each in enumerate((factor, onward)):
        for at in range(_SLOTS):
            counts.weights[at, kind] *= each
        for row in range(CONTEXT_ROWS):
            counts.totals[row, kind] *= each
