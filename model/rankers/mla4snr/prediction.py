"""The click-through rate prediction layer, equation 10, with the live signals beside it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding


class Prediction(nn.Module):
    """relu([session ⊕ article ⊕ signals] W₁ + b₁) W₂ + b₂, before the sigmoid.

    W₁ is split by its inputs, so that the article's part is computed once for each article.
    With live signals, the layer starts as the sequential rules and learns how to depart from it,
    and session · article is added, which a layer this narrow could not learn from a concatenation.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, hidden: list[int], signals: Sequence[str]) -> None:
        """With no `signals`, it is the paper's."""
        super().__init__()
        self.session_part = nn.Linear(width, hidden[0])
        self.article_part = nn.Linear(width, hidden[0], bias=False)
        self.rest = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([*hidden, 1]))
        self.live_signals = bool(signals)
        if signals:
            self._rule = signals.index("RULE_BACKOFF" if "RULE_BACKOFF" in signals else "RULE")
            self.signal_part = nn.Linear(len(signals), hidden[0], bias=False)
            self.taste = nn.Linear(width, width)
            self.rule_weight = nn.Parameter(torch.ones(()))
            self.register_buffer("mean", torch.zeros(len(signals)))
            self.register_buffer("deviation", torch.ones(len(signals)))
            for parameter in (*self.taste.parameters(), *self.rest[-1].parameters()):
                nn.init.zeros_(parameter)

    def forward(
        self, sessions: Tensor, vectors: Tensor, parts: Tensor, candidates: Tensor, signals: Tensor
    ) -> Tensor:
        """[B, d], [N, d], [N, H], indexes [B, C] and log signals [B, C, S] → logits [B, C]"""
        hidden = embedding(candidates, parts)  # [B, C, H]
        shared = self.session_part(sessions)
        if self.live_signals:
            weights = self.signal_part.weight / self.deviation  # Standardised at no cost.
            shared = shared - weights @ self.mean
            hidden = hidden + signals @ weights.t()
        hidden = (hidden + shared[:, None]).view(-1, self.session_part.out_features)
        for layer in self.rest:
            hidden = layer(hidden.relu())
        logits = hidden.view_as(candidates)
        if self.live_signals:
            affinity = embedding(candidates, vectors) @ self.taste(sessions)[:, :, None]
            logits = (
                logits + affinity.view_as(logits) + self.rule_weight * signals[:, :, self._rule]
            )
        return logits
