"""A trained DOR as a ranker."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import load as load_tensors
from torch import Tensor

from dateline.settings import NO_ENCODER
from model.rankers.batch import RankingBatch
from model.rankers.dor.inputs import Lexicon
from model.rankers.dor.network import Articles, Dor
from model.rankers.dor.settings import DorSettings
from model.rankers.kind import Stored
from model.rankers.text import TextVectors
from model.rankers.trained import Content, TrainedRanker
from model.state.catalog import Catalog, Profile
from model.state.readers import HISTORY_LENGTH

_CHUNK = 32


def everything_read(batch: RankingBatch) -> np.ndarray:
    """[clicks, HISTORY_LENGTH]: the session and then the history, the latest first."""
    read = np.hstack([batch.session, batch.history])
    order = np.argsort(read == 0, axis=1, kind="stable")
    return np.take_along_axis(read, order[:, :HISTORY_LENGTH], axis=1)


def centred(logits: Tensor, real: Tensor) -> Tensor:
    """How readily a reader clicks at all says nothing of which article, so each list has mean 0."""
    return logits - (logits * real).sum(1, True) / real.sum(1, True).clamp(min=1)


class DorRanker(TrainedRanker):
    network: Dor

    def __init__(
        self, name: str, network: Dor, texts: TextVectors | None, signals: Sequence[str]
    ) -> None:
        super().__init__(name, texts, signals)
        self.network = network.eval()

    @torch.inference_mode()
    def score(self, batch: RankingBatch, catalog: Catalog) -> np.ndarray:
        read = everything_read(batch)
        self.warm(np.hstack([read, batch.candidates]).ravel(), catalog)
        lengths = np.count_nonzero(read, axis=1)
        by_length = np.argsort(lengths)  # So that little of a chunk is padding.
        articles = Articles(*map(torch.from_numpy, self._cached))
        scores = np.empty(batch.candidates.shape, np.float32)
        for start in range(0, len(read), _CHUNK):
            some = by_length[start : start + _CHUNK]
            history = torch.from_numpy(read[some, : max(1, lengths[some[-1]])])
            candidates = torch.from_numpy(batch.candidates[some])
            signals = torch.from_numpy(self._log_signals(batch.signals[some]))
            logits = self.network(articles, history, candidates, signals)
            scores[some] = centred(logits, candidates != 0).sigmoid().numpy()
        return scores

    @torch.inference_mode()
    def _describe(self, profiles: list[Profile], content: list[Content]) -> Sequence[np.ndarray]:
        inputs = self.network.lexicon.inputs(profiles, content)
        return [each.numpy() for each in self.network.articles(inputs)]


def load(stored: Stored) -> DorRanker:
    weights, signals = load_tensors(stored.weights), stored.manifest.signals
    shape = dict(stored.manifest.network)
    encoder = shape.pop("text_encoder")
    lexicon = Lexicon(**{name.removeprefix("lexicon."): table for name, table in weights.items()})
    network = Dor(DorSettings(**shape), lexicon, len(weights["categories.keys"]), len(signals))
    network.load_state_dict(weights)
    texts = None if encoder == NO_ENCODER else stored.open_texts(encoder, True)
    return DorRanker(stored.name, network, texts, signals)
