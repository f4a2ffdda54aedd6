"""MLA4SNR from end to end. docs/model.md maps the paper's equations to these files."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from model.places.keys import MAX_PLACES
from model.rankers.batch import PADDING, SESSION_SIGNALS
from model.rankers.mla4snr.batch_graph import BatchGraph, batch_graph
from model.rankers.mla4snr.gean import Gean
from model.rankers.mla4snr.prediction import Prediction
from model.rankers.mla4snr.settings import NetworkSettings
from model.rankers.mla4snr.transformer import SessionEncoder
from model.rankers.vocabulary import Vocabulary
from model.signals import SIGNAL_NAMES
from model.state.catalog import Profile

# The parts of a ranking batch that `graph_of` takes.
INPUTS = "session", "session_signals", "neighbours", "places", "place_sessions", "context"


class ArticleInputs(NamedTuple):
    """Arrays, or within the network, tensors."""

    text: Any  # [N, text width], zeros where there is none
    category: Any  # [N], fingerprints
    places: Any  # [N, MAX_PLACES], nodes


def article_inputs(
    profiles: Sequence[Profile], texts: Sequence[np.ndarray | None], text_width: int
) -> ArticleInputs:
    text = np.zeros((len(profiles), text_width), np.float32)
    places = np.zeros((len(profiles), MAX_PLACES), np.int64)
    for row, (profile, vector) in enumerate(zip(profiles, texts, strict=True)):
        places[row, : len(profile.places)] = profile.places
        if vector is not None and len(vector) == text_width:
            text[row] = vector
    return ArticleInputs(text, np.array([each.category for each in profiles], np.int64), places)


class Mla4snr(nn.Module):
    place_knowledge: Tensor  # Each place's vector from the knowledge graph.
    place_states: Tensor
    first_pass: Tensor  # A weight for each signal.
    second_pass: Tensor  # How many candidates the network itself then scores, or 0 for all.

    def __init__(
        self,
        settings: NetworkSettings,
        text_width: int,
        categories: int,
        places: int,
        graph_width: int,
        signals: Sequence[str] = SIGNAL_NAMES,
        contexts: int = 1,
    ) -> None:
        super().__init__()
        self.settings, self.text_width = settings, text_width
        self.signals = list(signals) if settings.live_signals else []
        width, depth = settings.width, settings.graph_layers
        self.text = nn.Parameter(0.1 * torch.randn(text_width, width))
        self.categories = Vocabulary(categories, width)
        self.places = Vocabulary(places, width)
        self.register_buffer("place_knowledge", torch.zeros(places, graph_width))
        self.knowledge = nn.Linear(graph_width, width, bias=False)
        nn.init.zeros_(self.places.vectors.weight)
        self.register_buffer("place_states", torch.zeros(depth - 1, places, width))
        self.article_graph = Gean(width, depth * settings.article_graph)
        self.session_encoder = SessionEncoder(
            width, settings.layers, settings.heads, SESSION_SIGNALS * settings.live_inputs
        )
        self.contexts = Vocabulary(contexts, width) if settings.live_inputs else None
        self.place_graph = Gean(width, settings.session_graph and settings.place_sessions)
        self.session_graph = Gean(width, depth * settings.session_graph)
        self.prediction = Prediction(width, settings.hidden, self.signals)
        self.register_buffer("first_pass", torch.zeros(len(self.signals)))
        self.register_buffer("second_pass", torch.tensor(0))

    def articles(self, inputs: ArticleInputs) -> tuple[Tensor, Tensor]:
        """The article level (3.4): vectors [N, d], and their part of the prediction layer [N, H].

        After training the places' states are fixed, so a new article needs no other article.
        """
        cached = None if self.training else self.place_states
        vectors = self.article_graph(*self._article_place_graph(inputs), cached)
        return vectors, self.prediction.article_part(vectors)

    @torch.no_grad()
    def fix_place_states(self, inputs: ArticleInputs) -> None:
        states = self.article_graph.states(*self._article_place_graph(inputs))
        for cached, (_, places) in zip(self.place_states, states, strict=False):
            cached.copy_(places)

    def graph_of(self, *parts: np.ndarray) -> BatchGraph:
        """From a batch's INPUTS."""
        session, signals, neighbours, places, place_sessions, context = parts
        if not self.place_graph.layers:  # Then nothing is known of a place that training never met.
            places = places * np.isin(places, self.places.keys.cpu().numpy())
            place_sessions = place_sessions[:, :0]
        encode = self.settings.encode_neighbours
        return batch_graph(session, signals, neighbours, places, place_sessions, context, encode)

    def forward(
        self, vectors: Tensor, parts: Tensor, candidates: Tensor, signals: Tensor, graph: BatchGraph
    ) -> Tensor:
        """What `articles` gave, candidates [B, C] and log signals [B, C, S] → logits [B, C]"""
        sessions = self.session_encoder(vectors, graph)
        if self.settings.encode_neighbours:
            sessions, others = sessions[: candidates.shape[0]], sessions[candidates.shape[0] :]
        else:
            first, rest = vectors.index_select(0, graph.first), vectors.index_select(0, graph.rest)
            others = first.index_add(0, graph.owners, rest) / graph.lengths
        if self.contexts:
            sessions = sessions + self.contexts.vectors(self.contexts(graph.context)).sum(1)

        # The session level (3.6). A place hears from its latest sessions, and then each session
        # from its neighbours and its places.
        places = self._place_vectors(self.places(graph.places))
        places = self.place_graph(places, others, graph.to_places)
        sessions = self.session_graph(sessions, torch.cat([others, places]), graph.to_clicks)

        logits = self.prediction(sessions, vectors, parts, candidates, signals)
        return logits.masked_fill(candidates == 0, PADDING)

    def _place_vectors(self, rows: Tensor) -> Tensor:
        """What the knowledge graph says of a place (3.3.2), and what its own clicks add."""
        return self.knowledge(self.place_knowledge[rows]) + self.places.vectors(rows)

    def _article_place_graph(self, inputs: ArticleInputs) -> tuple[Tensor, Tensor, Tensor]:
        articles = inputs.text @ self.text
        articles = articles + self.categories.vectors(self.categories(inputs.category))
        rows = self.places(inputs.places)
        article, column = rows.nonzero(as_tuple=True)
        places = self._place_vectors(torch.arange(len(self.places.keys), device=rows.device))
        return articles, places, torch.stack([rows[article, column], article])
