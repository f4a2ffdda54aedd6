"""Internal observation (4.3, equations 11 and 12): what matters within one article."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

_CHANNELS = 32


class Tokens(NamedTuple):
    """The words, or the entities, of some articles, end to end."""

    vectors: Tensor  # [T, d]
    lengths: Tensor  # [N]


class AdditiveAttention(nn.Module):
    """q · tanh(W x + b). It starts with q = 0, where every x weighs the same."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, _CHANNELS)
        self.query = nn.Parameter(torch.zeros(_CHANNELS))

    def forward(self, vectors: Tensor) -> Tensor:
        return self.hidden(vectors).tanh() @ self.query


class Observation(nn.Module):
    """N = AAM(CNN(x₁ … xₘ)), of unit length, or zero for an article with no x.

    The CNN, three wide, adds to its input and starts at zero. So this starts as the mean of the
    pretrained vectors, which a few thousand clicks could not learn to match from nothing.
    """

    def __init__(self, width: int, observe: bool) -> None:
        super().__init__()
        self.observe = observe
        self.convolution = nn.Linear(width, 3 * _CHANNELS)
        self.output = nn.Linear(_CHANNELS, width, bias=False)
        nn.init.zeros_(self.output.weight)
        self.attention = AdditiveAttention(width)

    def forward(self, tokens: Tokens) -> Tensor:
        """→ [N, d]"""
        vectors, lengths = tokens
        owners = torch.repeat_interleave(lengths)
        if self.observe and len(vectors):
            before, own, after = self.convolution(vectors).chunk(3, dim=1)
            joined = (owners[1:] == owners[:-1])[:, None]  # No window spans two articles.
            own = own + pad(before[:-1] * joined, (0, 0, 1, 0))
            own = own + pad(after[1:] * joined, (0, 0, 0, 1))
            vectors = vectors + self.output(own.relu())
            # The softmax's denominator would be undone by `normalize`.
            vectors = vectors * self.attention(vectors).clamp(max=30).exp()[:, None]
        sums = vectors.new_zeros(len(lengths), vectors.shape[1]).index_add(0, owners, vectors)
        return normalize(sums, eps=1e-6)
