"""For any article, the latest published that are most like it in their words, by TF-IDF.

It needs no encoder, so it is the same in every worker and in replay, and is there at once.
"""

from typing import NamedTuple

import numpy as np

from model.compiled import compiled
from model.state.catalog import OLDER, Articles
from model.state.id_map import ROW
from model.state.words import VOCABULARY

SIMILAR = 16
_LATEST = OLDER  # The catalog keeps so many at hand.
_TOO_LITTLE = 0.03  # Of a cosine.


class TextIndex(NamedTuple):
    version: np.ndarray  # [1]. It changes with the latest articles.
    latest: np.ndarray  # [_LATEST]; 0 after the last
    norms: np.ndarray  # [_LATEST]
    frequencies: np.ndarray  # [VOCABULARY]: how many of the latest have the term
    weights: np.ndarray  # [_LATEST + 1]: a term's squared IDF, by its frequency
    marks: np.ndarray  # [VOCABULARY], scratch
    # Worked out when an article is first asked about, for each version:
    similar: np.ndarray  # [articles, SIMILAR], the likest first; 0 after the last
    cosines: np.ndarray  # [articles, SIMILAR]
    versions: np.ndarray  # [articles]


def new_text_index(articles: int) -> TextIndex:
    return TextIndex(
        version=np.zeros(1, np.int64),
        latest=np.zeros(_LATEST, ROW),
        norms=np.zeros(_LATEST, np.float32),
        frequencies=np.zeros(VOCABULARY, np.int16),
        weights=np.zeros(_LATEST + 1, np.float32),
        marks=np.zeros(VOCABULARY, np.float32),
        similar=np.zeros((articles, SIMILAR), ROW),
        cosines=np.zeros((articles, SIMILAR), np.float32),
        versions=np.zeros(articles, np.int64),
    )


@compiled
def update(index: TextIndex, articles: Articles, published: np.ndarray) -> None:
    """`published` is the articles that are, oldest first."""
    version = (articles.keys[published[-1]] if len(published) else 0) + articles.revision[0]
    if version == index.version[0]:
        return
    index.version[0], index.latest[:], index.frequencies[:], count = version, 0, 0, 0
    for row in published[-_LATEST:]:
        if articles.terms[row, 0]:
            index.latest[count], count = row, count + 1
            for term in articles.terms[row]:
                index.frequencies[term] += term != 0
    for frequency in range(len(index.weights)):
        index.weights[frequency] = np.log((count + 2) / (max(frequency, 1) + 0.5)) ** 2
    for at in range(count):
        index.norms[at] = _norm(index, articles.terms[index.latest[at]])


@compiled
def look_up(index: TextIndex, articles: Articles, row: int) -> None:
    """Bring the article's `similar` and `cosines` up to date."""
    if index.versions[row] == index.version[0]:
        return
    similar, cosines, terms = index.similar[row], index.cosines[row], articles.terms[row]
    if similar[0]:  # Memory that is never written is never taken.
        similar[:], cosines[:] = 0, 0
    index.versions[row] = index.version[0]
    if not terms[0]:
        return
    marks, norm = index.marks, _norm(index, terms)
    for term in terms:
        marks[term] = index.weights[index.frequencies[term]] if term else 0
    for number, other in enumerate(index.latest):
        if not other:
            break
        cosine, at = 0.0, SIMILAR - 1
        for term in articles.terms[other]:
            cosine += marks[term]
        cosine /= norm * index.norms[number]
        if other != row and cosine > max(cosines[at], _TOO_LITTLE):
            while at and cosines[at - 1] < cosine:
                similar[at], cosines[at], at = similar[at - 1], cosines[at - 1], at - 1
            similar[at], cosines[at] = other, cosine
    for term in terms:
        marks[term] = 0


@compiled
def _norm(index: TextIndex, terms: np.ndarray) -> float:
    total = 0.0
    for term in terms:
        total += index.weights[index.frequencies[term]] if term else 0
    return float(np.sqrt(total))
