"""A linear stand-in for the network, which picks the candidates that are worth its time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from model.compiled import allocating, compiled_entry, compiled_fast
from model.rankers.batch import PADDING
from model.rankers.mla4snr.losses import TOP
from model.state.simd import count_above, logarithm

_SIZES = 24, 32, 48, 64
_RECALL = 0.99  # Of the network's own lists, with each position weighed as NDCG does.
_MIN_CASES = 500

Network = Callable[[np.ndarray, np.ndarray], np.ndarray]


class FirstPass(NamedTuple):
    weights: np.ndarray  # For the logarithm of each of the network's signals,
    rows: np.ndarray  # and where those are among a batch's.
    size: int  # How many candidates it passes on.

    def logits(self, network: Network, candidates: np.ndarray, signals: np.ndarray) -> np.ndarray:
        """A batch's candidates [B, C] and signals → [B, C], `size` of each row the network's own.

        The network is given those candidates, and their log signals [B, size, S].
        """
        logits, best, *picked = _pick(*self, *map(np.ascontiguousarray, (candidates, signals)))
        _merge(logits, best, network(*picked))
        return logits


@allocating
def _pick(
    weights: np.ndarray, rows: np.ndarray, size: int, candidates: np.ndarray, signals: np.ndarray
) -> tuple[np.ndarray, ...]:
    """In one loop, so that a click's signals are read from memory once."""
    clicks, width = candidates.shape
    logits, best = np.zeros((clicks, width), np.float32), np.full((clicks, size), -1)
    picked = np.zeros((clicks, size), np.int32)
    picked_logs = np.empty((clicks, size, len(rows)), np.float32)
    logs = np.empty((len(rows), width), np.float32)
    for click in range(clicks):
        rough = logits[click]
        for signal, row in enumerate(rows):
            _weigh(signals[click, row], weights[signal], logs[signal], rough)
        for at in range(width):
            rough[at] = rough[at] if candidates[click, at] else PADDING
        for at in range(width):
            rank = count_above(rough, rough[at])
            while rank < size and best[click, rank] >= 0:  # A tie.
                rank += 1
            if rank < size:
                best[click, rank], picked[click, rank] = at, candidates[click, at]
                for signal in range(len(rows)):
                    picked_logs[click, rank, signal] = logs[signal, at]
    return logits, best, picked, picked_logs


@compiled_fast
def _weigh(values: np.ndarray, weight: np.float32, logs: np.ndarray, totals: np.ndarray) -> None:
    for at in range(len(values)):
        logs[at] = logarithm(values[at])
        totals[at] += weight * logs[at]


@compiled_entry
def _merge(logits: np.ndarray, best: np.ndarray, exact: np.ndarray) -> None:
    """The others move to the network's scale, by the mean difference."""
    for click, positions in enumerate(best):
        shift = 0.0
        for rank, at in enumerate(positions):
            shift += (exact[click, rank] - logits[click, at]) / len(positions)
        for at in range(logits.shape[1]):
            logits[click, at] += shift
        for rank, at in enumerate(positions):
            logits[click, at] = exact[click, rank]


def fit_first_pass(
    logits: np.ndarray, real: np.ndarray, signals: np.ndarray
) -> tuple[np.ndarray, int]:
    """Weights that mimic the network's `logits`, and how many they must pass on. 0 means all."""
    # By least squares, about each shortlist's mean. What is far down a list counts for less.
    ranks = np.argsort(np.argsort(-logits, axis=1), axis=1)
    cares = (real / (ranks + TOP))[:, :, None].astype(np.float32)
    table = np.dstack([signals.transpose(0, 2, 1), logits * real])
    table -= (table * cares).sum(1, keepdims=True) / cares.sum(1, keepdims=True)
    table = (table * np.sqrt(cares)).reshape(-1, table.shape[2])
    weights = np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=1e-4)[0]

    gains = (real & (ranks < TOP)) / np.log2(ranks + 2)
    by_rough = np.argsort(-np.where(real, weights @ signals, PADDING), axis=1)
    found = np.take_along_axis(gains, by_rough, 1).sum(0)
    for size in _SIZES * (len(logits) >= _MIN_CASES):
        if found[:size].sum() >= _RECALL * gains.sum():
            return weights, size
    return weights, 0
