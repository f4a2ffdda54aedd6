"""The low-order model's word vectors, cut down to the directions in which readers differ."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from dateline.errors import DatelineError
from dateline.records.events import fingerprint
from model.knowledge.vectors import read_vectors
from model.rankers.dor.inputs import scaled, word_keys
from model.rankers.training.content import ContentSource
from model.rankers.vocabulary import rows_of
from model.state.catalog import Profile

_COMMON = 100_000  # The files list common words first. Those are kept for tomorrow's articles.
_RIDGE = 3.0  # In mean variances.
_PRIOR = 0.01  # With no histories to go by, this leaves the principal components.

Tables = dict[str, Tensor]  # Of a lexicon.


def from_encoder(
    source: ContentSource, profiles: Sequence[Profile], histories: np.ndarray, width: int
) -> Tables:
    means = [None if each is None else scaled(each).mean(0) for each in source.of(profiles)]
    centre, projection = directions(means, histories, width)
    none = {"words": torch.zeros(1).long(), "word_vectors": torch.zeros(1, projection.shape[1])}
    return {"centre": centre, "projection": projection} | none


def from_file(path: Path, profiles: Sequence[Profile], histories: np.ndarray, width: int) -> Tables:
    texts = [torch.tensor(word_keys(each.text), dtype=torch.int64) for each in profiles]
    used = set(torch.cat(texts).tolist())

    def wanted(line: int, word: str) -> bool:
        return line <= _COMMON or fingerprint(word.casefold()) in used

    found: dict[int, np.ndarray] = {}
    for word, vector in read_vectors(path, wanted):
        found.setdefault(fingerprint(word.casefold()), vector)
    if not used & found.keys():
        raise DatelineError(f"{path} has none of the articles' words")
    words = torch.tensor([0, *sorted(found)])
    vectors = torch.from_numpy(np.stack([found[key] for key in words[1:].tolist()]))
    vectors /= vectors.norm(dim=1).mean()
    known = (rows[rows != 0] - 1 for rows in (rows_of(text, words) for text in texts))
    means = [vectors[rows].mean(0) if len(rows) else None for rows in known]
    centre, projection = directions(means, histories, width)
    table = {
        "words": words,
        "word_vectors": pad((vectors - centre) @ projection, (0, 0, 1, 0)).half(),
    }
    return {"centre": centre, "projection": projection} | table


def directions(
    articles: Sequence[Tensor | None], histories: np.ndarray, width: int
) -> tuple[Tensor, Tensor]:
    """A centre, and a projection onto the linear discriminants whose classes are the readers.

    Along those, the articles of one history agree more than any two articles do. Histories hold
    many times more reads than there are clicks to train on, so the network could not learn this.
    """
    if not (known := [at for at, each in enumerate(articles) if each is not None]):
        return torch.zeros(0), torch.zeros(0, 0)
    given = torch.stack([each for each in articles if each is not None]).double()
    centre, vectors = given.mean(0), given.new_zeros(len(articles), given.shape[1])
    vectors[known] = given - centre
    within = vectors.T @ vectors / len(known)

    between, total = torch.zeros_like(within), 1.0
    for some in torch.from_numpy(histories).long().split(256):
        read = vectors[some]
        counts = read.any(2).sum(1)
        read, counts = read[counts > 1], counts[counts > 1].double()
        # Each pair of different articles, weighted so that a long history counts by its root.
        read *= ((counts - 1) * counts.sqrt()).rsqrt()[:, None, None]
        sums, singles = read.sum(1), read.flatten(0, 1).float()
        between += sums.T @ sums - singles.T @ singles
        total += float(counts.sqrt().sum())
    ridge = _RIDGE * within.diagonal().mean().clamp(min=1e-9) * torch.eye(len(within))
    whiten = torch.linalg.inv(torch.linalg.cholesky(within + ridge))
    gains, axes = torch.linalg.eigh(whiten @ (between / total + _PRIOR * within) @ whiten.T)
    projection = (whiten.T @ axes * gains.clamp(min=0) ** 0.25).flip(1)[:, :width]
    spread = (vectors[known] @ projection).norm(dim=1).mean().clamp(min=1e-9)
    return centre.float(), (projection / spread).float().contiguous()
