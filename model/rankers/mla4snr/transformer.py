"""The session feature extraction layer, equations 5 to 9."""

import torch
from torch import Tensor, nn

from model.rankers.mla4snr.attention import attend
from model.rankers.mla4snr.batch_graph import BatchGraph
from model.state.readers import INPUT_LENGTH


def positional_encoding(length: int, width: int) -> Tensor:
    """sin(pos / 10000^(2j/d)) and cos of the same, interleaved (5)"""
    angles = torch.arange(length)[:, None] / 10000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)


class TransformerLayer(nn.Module):
    """Multi-head attention (7, 8) and a feed-forward network (9), each with residual and norm."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.query_key_value = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, tokens: Tensor, pairs: Tensor) -> Tensor:
        """[T, d] and [2, P] → [T, d]"""
        asking, asked = pairs
        projected = self.query_key_value(tokens).view(-1, 3 * self.heads, self.head_width)
        query, key, value = projected.split(self.heads, dim=1)  # [T, heads, head width]
        products = query.index_select(0, asking) * key.index_select(0, asked)
        scores = products.sum(2, keepdim=True) / self.head_width**0.5  # [P, heads, 1]
        attended = attend(scores, value.index_select(0, asked), asking, query)
        attended = attended.reshape(-1, self.heads * self.head_width)
        tokens = self.norms[0](tokens + self.output(attended))
        return self.norms[1](tokens + self.feed_forward(tokens))


class SessionEncoder(nn.Module):
    """Position 0 is the latest article, so each slot of the flattening (3.5.3) has one meaning."""

    positions: Tensor
    padding: Tensor

    def __init__(self, width: int, layers: int, heads: int, signals: int = 0) -> None:
        super().__init__()
        self.signal_part = nn.Linear(signals, width, bias=False) if signals else None
        self.register_buffer("positions", positional_encoding(INPUT_LENGTH, width), False)
        self.register_buffer("padding", torch.zeros(1, width), False)
        self.layers = nn.ModuleList(TransformerLayer(width, heads) for _ in range(layers))
        self.output = nn.Linear(INPUT_LENGTH * width, width)

    def forward(self, articles: Tensor, graph: BatchGraph) -> Tensor:
        """Article vectors [N, d], and a graph that indexes them → [its sessions, d]"""
        tokens = articles.index_select(0, graph.articles) + self.positions[graph.positions]
        if self.signal_part:
            tokens = tokens + self.signal_part(graph.signals)
        for layer in self.layers:
            tokens = layer(tokens, graph.pairs)
        padded = torch.cat([tokens, self.padding])[graph.slots]
        return self.output(padded.view(-1, self.output.in_features))
