"""DOR from end to end. docs/dor.md maps the paper to these files."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from model.rankers.dor.external import Beliefs, CandidateAttention
from model.rankers.dor.inputs import ENTITY_WIDTH, ArticleInputs, Lexicon
from model.rankers.dor.internal import AdditiveAttention, Observation
from model.rankers.dor.settings import DorSettings
from model.rankers.vocabulary import Vocabulary

_HIDDEN = 16
_MATCHES = 5
_SCALE = 8.0  # Cosines are small. This gives them about the spread of a standardised signal.


class Articles(NamedTuple):
    """What the internal observation makes of N articles. None of it depends on a reader."""

    vectors: Tensor  # [N, d]: words, then entities
    attention_parts: Tensor  # [N, 3 inner]
    click_parts: Tensor  # [N, hidden + 1]
    kinds: Tensor  # [N, 2]: the fingerprints of category and section


class Dor(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(
        self, settings: DorSettings, lexicon: Lexicon, categories: int, signals: int
    ) -> None:
        super().__init__()
        self.settings, self.lexicon = settings, lexicon
        self.widths = [lexicon.projection.shape[1], ENTITY_WIDTH * (len(lexicon.entities) > 1)]
        width = max(1, sum(self.widths))
        self.words = Observation(self.widths[0] or 1, settings.internal_observation)
        self.entities = Observation(ENTITY_WIDTH, settings.internal_observation)
        self.beliefs = Beliefs(width)
        self.candidate_attention = CandidateAttention()
        self.reader_attention = AdditiveAttention(width)  # NRMS has this in its place.

        # The click network (13): one hidden layer, and one more unit that goes straight through.
        self.article_part = nn.Linear(width, _HIDDEN + 1)
        self.categories = Vocabulary(categories, _HIDDEN + 1)
        self.match_part = nn.Linear(_MATCHES, _HIDDEN + 1, bias=False)
        self.signal_part = nn.Linear(signals, _HIDDEN + 1, bias=False)
        self.output = nn.Linear(_HIDDEN, 1, bias=False)
        self.register_buffer("mean", torch.zeros(signals))
        self.register_buffer("deviation", torch.ones(signals))
        with torch.no_grad():  # It starts as the likeness of the candidate to the history.
            self.output.weight.zero_()
            self.categories.vectors.weight.zero_()
            self.article_part.weight[0] = self.signal_part.weight[0] = 0
            self.match_part.weight[0] = torch.tensor([0.3, 0.2, 0.2, 0.1, 0.1])

    def articles(self, inputs: ArticleInputs) -> Articles:
        """The low-order model's words (4.2) beside the high-order model's entities (4.3)."""
        parts = zip((self.words, self.entities), inputs[:2], self.widths, strict=True)
        observed = [observe(tokens) for observe, tokens, width in parts if width]
        vectors = torch.cat(observed or [self.mean.new_zeros(len(inputs.kinds), 1)], dim=1)
        click_parts = self.article_part(vectors * _SCALE / 2)
        click_parts = click_parts + self.categories.vectors(self.categories(inputs.kinds)).sum(1)
        attention_parts = self.beliefs.query_key_value(vectors * _SCALE)
        return Articles(vectors, attention_parts, click_parts, inputs.kinds)

    def forward(
        self, articles: Articles, read: Tensor, candidates: Tensor, signals: Tensor
    ) -> Tensor:
        """Indexes [B, H], the latest first, and [B, C]; log signals [B, S, C] → [B, C]"""
        present = read != 0
        history, offered = (embedding(each, articles.vectors) for each in (read, candidates))
        if self.settings.external_observation:
            history = self.beliefs(history, embedding(read, articles.attention_parts), present)
        history = history * present[:, :, None]
        if self.settings.nrms:
            weights = self.reader_attention(history * _SCALE).masked_fill(~present, -1e4).softmax(1)
            reader = normalize(weights[:, None] @ history, dim=2, eps=1e-6)
            return (reader @ offered.mT)[:, 0] * _SCALE * self.match_part.weight[0, 0]

        kinds = articles.kinds[read], articles.kinds[candidates]
        matches = self._matches(history, offered, *kinds, present)
        hidden = embedding(candidates, articles.click_parts) + self.match_part(matches.mT)
        if self.settings.live_signals:
            weights = self.signal_part.weight / self.deviation
            hidden = hidden + signals.mT @ weights.T - weights @ self.mean
        return hidden[:, :, 0] + self.output(hidden[:, :, 1:].relu())[:, :, 0]

    def _matches(
        self, history: Tensor, offered: Tensor, read: Tensor, kinds: Tensor, present: Tensor
    ) -> Tensor:
        """How each candidate fits the reader, [B, MATCHES, C]."""
        split = self.widths[0]
        overall = [
            (normalize(history[:, :, part].sum(1, True), dim=2, eps=1e-6) @ offered[:, :, part].mT)
            for part in (slice(split), slice(split, None))
        ]
        attended = torch.zeros_like(overall[0])
        if self.settings.external_observation:
            attended = self.candidate_attention(history @ offered.mT, present)[:, None]
        # The share of the history in the candidate's category, and in its section.
        weights = (present / present.sum(1, True).clamp(min=1))[:, None]
        shares = [
            weights @ (read[:, :, None, level] == kinds[:, None, :, level]).float()
            for level in range(2)
        ]
        known = (torch.cat(shares, dim=1) * (kinds != 0).mT / 0.03).log1p()
        return torch.cat([_SCALE * torch.cat([overall[0], attended, overall[1]], 1), known], 1)
