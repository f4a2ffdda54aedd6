"""An article's text as hashed terms, in any language and without a stemmer."""

import re

import numpy as np

from dateline.records.events import fingerprint

TERMS = 96  # Of one article.
VOCABULARY = 1 << 16
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")  # Chinese and Japanese go by the character.
_STEMS = 4, 7  # So "ulven" meets "ulvejakt", and "strike" meets "strikers".


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def terms_of(text: str) -> np.ndarray:
    """[TERMS], with 0 after the last. The title comes first in the text, so it is never cut."""
    words = words_of(text)[:TERMS]
    stems = dict.fromkeys(word[:length] for word in words for length in _STEMS)
    hashes = list(dict.fromkeys(1 + fingerprint(stem) % (VOCABULARY - 1) for stem in stems))[:TERMS]
    return np.array(hashes + [0] * (TERMS - len(hashes)), np.uint16)
