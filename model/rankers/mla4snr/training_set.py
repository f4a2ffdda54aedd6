"""What MLA4SNR is trained on: cases, text vectors and place vectors."""

from collections import Counter

import numpy as np
import torch

from dateline.gazetteer import Lineage
from model.knowledge.graph import build_graph, place_vectors
from model.rankers.kind import TrainingData
from model.rankers.mla4snr.network import INPUTS, Mla4snr, article_inputs
from model.rankers.mla4snr.settings import NetworkSettings
from model.rankers.training.case_store import CaseStore
from model.rankers.training.content import ContentSource

_COLUMNS = *INPUTS, "candidates", "signals", "shown_at"
_MIN_READS = 5  # A reader's place needs this many cases to be added to the graph.


class TrainingSet:
    def __init__(self, data: TrainingData) -> None:
        self.settings = settings = data.settings
        expected = min(data.size, settings.training.max_cases)
        self.cases = CaseStore(data.scratch, expected, settings.training.seed)
        self._reads: Counter[Lineage] = Counter()
        for batch, clicked in data.cases(expected):
            columns = {name: getattr(batch, name) for name in _COLUMNS}
            self.cases.append(data.catalog, **columns, clicked=clicked.argmax(1))
            self._reads.update(map(tuple, batch.places.tolist()))
        data.require(self.cases.count)

        profiles = list(self.cases.profiles)
        source = ContentSource(data, profiles, words=False)
        self.encoder, self.texts, vectors = source.encoder, source.texts, list(source.of(profiles))
        width = next((len(vector) for vector in vectors if vector is not None), 0)
        self.articles = article_inputs(profiles, vectors, width)
        self.places = self._place_vectors(data)

    def new_network(self, shape: NetworkSettings) -> Mla4snr:
        places = torch.tensor([0, *self.places]).unique()
        categories = torch.tensor(self.articles.category).clamp(min=0).unique()
        sizes = self.articles.text.shape[1], len(categories), len(places)
        contexts = torch.tensor([0, *self.cases.sample()["context"].ravel()]).unique()
        network = Mla4snr(shape, *sizes, self.settings.knowledge.width, contexts=len(contexts))
        if network.contexts:
            network.contexts.keys.copy_(contexts)
        network.categories.keys.copy_(categories)
        network.places.keys.copy_(places)
        for row, place in enumerate(places.tolist()):
            if (vector := self.places.get(place)) is not None:
                network.place_knowledge[row] = vector
        if shape.live_signals:
            layer = network.prediction
            self.cases.standardise(layer.mean, layer.deviation, layer.signal_part.weight)
        return network

    def _place_vectors(self, data: TrainingData) -> dict[int, torch.Tensor | None]:
        """Every place that the network is to know, with its vector if it is in the graph."""
        if not self.settings.use_places:
            return {}
        readers = [lineage for lineage, count in self._reads.items() if count >= _MIN_READS]
        named = np.unique(self.articles.places).tolist()
        entities = sorted({name for each in data.entities(only_new=True) for name in each})
        triples, labels = build_graph(self.settings, readers, named, entities, data.catalog.home)
        return {**dict.fromkeys([*named, *labels]), **place_vectors(self.settings, triples, labels)}
