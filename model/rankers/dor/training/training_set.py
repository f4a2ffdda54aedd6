"""What DOR is trained on: cases, words and entities."""

import numpy as np
import torch
from torch import Tensor

from dateline.settings import NO_ENCODER
from model.rankers.batch import RankingBatch
from model.rankers.dor.inputs import Lexicon, join, kinds_of
from model.rankers.dor.internal import Tokens
from model.rankers.dor.ranker import everything_read
from model.rankers.dor.settings import DorSettings
from model.rankers.dor.training import words
from model.rankers.dor.training.entities import entity_graph
from model.rankers.kind import TrainingData
from model.rankers.training.case_store import CaseStore
from model.rankers.training.content import ContentSource

_CANDIDATES = 48  # Of each case: the clicked, and others drawn at random.


class TrainingSet:
    def __init__(self, data: TrainingData, options: DorSettings) -> None:
        settings, expected = data.settings, min(data.size, options.max_cases)
        self.cases = CaseStore(data.scratch, expected, settings.training.seed, check_share=0.05)
        random = np.random.default_rng(settings.training.seed)
        for batch, clicked in data.cases(expected):
            self.cases.append(data.catalog, **_sampled(batch, clicked, random))
        data.require(self.cases.count)

        profiles = list(self.cases.profiles)
        histories = np.unique(self.cases.sample()["read"], axis=0)
        source = ContentSource(data, profiles, words=True)
        self.encoder, self.texts = source.encoder, source.texts
        if options.word_vectors:
            self.encoder, self.texts = NO_ENCODER, None
            tables = words.from_file(options.word_vectors, profiles, histories, options.width)
        else:
            tables = words.from_encoder(source, profiles, histories, options.width)
        self.graph, entities = entity_graph(settings, options, data.entities(only_new=False))
        self.lexicon = Lexicon(**tables, **entities)

        content = [None] * len(profiles) if options.word_vectors else source.of(profiles)
        pairs = zip(profiles, content, strict=True)
        self.words = join([self.lexicon.words_of(*pair).half() for pair in pairs])
        self.entities = join(list(map(self.lexicon.entity_rows, profiles)))
        self.kinds = kinds_of(profiles)


def _sampled(
    batch: RankingBatch, clicked: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    turn = random.random(clicked.shape) - clicked + 2 * (batch.candidates == 0)
    kept = turn.argsort(axis=1)[:, :_CANDIDATES]
    return {
        "read": everything_read(batch),
        "candidates": np.take_along_axis(batch.candidates, kept, 1),
        "signals": np.take_along_axis(batch.signals, kept[:, None], 2),
        "shown_at": np.take_along_axis(batch.shown_at, kept, 1),
        "clicked": np.take_along_axis(clicked, kept, 1),
    }


def select(tokens: Tokens, chosen: Tensor) -> Tokens:
    """Those of the articles marked in `chosen`."""
    vectors, lengths = tokens
    starts, lengths = (lengths.cumsum(0) - lengths)[chosen], lengths[chosen]
    shifts = torch.repeat_interleave(starts - (lengths.cumsum(0) - lengths), lengths)
    return Tokens(vectors[shifts + torch.arange(len(shifts), device=shifts.device)], lengths)
