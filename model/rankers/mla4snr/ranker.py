"""A trained MLA4SNR as a ranker."""

from collections.abc import Sequence

import numpy as np
from safetensors.torch import load as load_tensors
from torch import Tensor

from dateline.settings import NO_ENCODER
from model.rankers.batch import RankingBatch, new_ranking_batch
from model.rankers.exported import Exported
from model.rankers.kind import Stored
from model.rankers.mla4snr.batch_graph import BatchGraph
from model.rankers.mla4snr.first_pass import FirstPass
from model.rankers.mla4snr.network import INPUTS, ArticleInputs, Mla4snr, article_inputs
from model.rankers.mla4snr.settings import NetworkSettings
from model.rankers.text import TextVectors
from model.rankers.trained import Content, TrainedRanker
from model.state.catalog import Catalog, Profile

_CHUNK = 256  # Clicks scored at once, so that the prediction layer stays in the CPU's cache.
_WHERE_UNSTATED = {"place_sessions": False, "live_inputs": False}  # In a model of release 0.2.


class Mla4snrRanker(TrainedRanker):
    network: Mla4snr

    def __init__(self, name: str, network: Mla4snr, texts: TextVectors | None) -> None:
        super().__init__(name, texts, network.signals)
        self.network = network.eval()
        self._first_pass = FirstPass(
            network.first_pass.numpy(), self._signal_rows, int(network.second_pass)
        )
        articles = article_inputs([Profile(places=(1, 2))] * 2, [None] * 2, network.text_width)
        self._articles = Exported(
            network, lambda *inputs: network.articles(ArticleInputs(*inputs)), articles
        )

        def forward(*inputs: Tensor) -> Tensor:
            vectors, parts, candidates, signals, *graph = inputs
            return network(vectors, parts, candidates, signals, BatchGraph(*graph))

        batch = _full_batch()
        graph = network.graph_of(*(getattr(batch, name) for name in INPUTS))
        shortlists = batch.candidates, self._log_signals(batch.signals).mT
        self._forward = Exported(
            network, forward, (*self._articles(*articles), *shortlists, *graph)
        )
        # So that the first click need not compile it.
        self._first_pass.logits(lambda _, signals: signals.sum(2), batch.candidates, batch.signals)

    def score(self, batch: RankingBatch, catalog: Catalog) -> np.ndarray:
        logits = np.empty(batch.candidates.shape, np.float32)
        for start in range(0, len(logits), _CHUNK):
            some = slice(start, start + _CHUNK)
            logits[some] = self._logits(batch, some, catalog)
        return _softmax(logits)

    def _logits(self, batch: RankingBatch, some: slice, catalog: Catalog) -> np.ndarray:
        graph = self.network.graph_of(*[getattr(batch, name)[some] for name in INPUTS])

        def network(candidates: np.ndarray, signals: np.ndarray) -> np.ndarray:
            self.warm(np.concatenate([candidates, *graph.named()], axis=None), catalog)
            return self._forward(*self._cached, candidates, signals, *graph)[0]

        candidates, signals = batch.candidates[some], batch.signals[some]
        if 0 < self._first_pass.size < candidates.shape[1]:
            return self._first_pass.logits(network, candidates, signals)
        return network(candidates, self._log_signals(signals).mT)

    def _describe(self, profiles: list[Profile], content: list[Content]) -> Sequence[np.ndarray]:
        return self._articles(*article_inputs(profiles, content, self.network.text_width))


def _full_batch() -> RankingBatch:
    """To trace on. No part is empty, so that none is left out."""
    return RankingBatch._make(map(np.ones_like, new_ranking_batch(2, 100, 0, False)))


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def load(stored: Stored) -> Mla4snrRanker:
    weights = load_tensors(stored.weights)
    shape = NetworkSettings.model_validate(_WHERE_UNSTATED | stored.manifest.network)
    sizes = len(weights["text"]), len(weights["categories.keys"])
    places, graph_width = weights["place_knowledge"].shape
    contexts = len(weights.get("contexts.keys", [0]))
    network = Mla4snr(shape, *sizes, places, graph_width, stored.manifest.signals, contexts)
    no_first_pass = {name: getattr(network, name) for name in ("first_pass", "second_pass")}
    network.load_state_dict(no_first_pass | weights)
    encodes = network.text_width and shape.text_encoder != NO_ENCODER
    texts = stored.open_texts(shape.text_encoder, False) if encodes else None
    return Mla4snrRanker(stored.name, network, texts)
