"""Which articles tell the same story in nearly the same words, by MinHash."""

import numpy as np

from dateline.records.events import fingerprint
from model.compiled import also_compiled
from model.state.words import words_of

HASHES = 128
_ALIKE = 0.7  # The share of word pairs in common. "Bergen wins" and "Voss wins" stay two stories.
_MIN_WORDS = 4
_MULTIPLIERS = np.array([2 * fingerprint(str(n)) + 1 for n in range(HASHES)], np.uint64)


def signature(text: str) -> np.ndarray:
    """[HASHES], of which two texts share about as many as of their word pairs. Zeros if short."""
    words = np.array(list(map(fingerprint, words_of(text))), np.uint64)
    if len(words) < _MIN_WORDS:
        return np.zeros(HASHES, np.uint8)
    pairs = words[:-1] * _MULTIPLIERS[0] + words[1:]
    least = (pairs[:, None] * _MULTIPLIERS).min(axis=0)
    return np.asarray(1 + least % 255, np.uint8)


@also_compiled
def same_story(signatures: np.ndarray, row: int, other: int) -> bool:
    if not (signatures[row, 0] and signatures[other, 0]):
        return False
    shared = 0
    for at in range(HASHES):
        shared += int(signatures[row, at] == signatures[other, at])
    return shared >= _ALIKE * HASHES
