"""A GRU4Rec-style baseline (Hidasi et al., 2016), kept live by learning from the stream."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pack_padded_sequence

from model.rankers.batch import PADDING, RankingBatch
from model.state.catalog import Catalog
from model.state.id_map import row_of

_WIDTH = 64
_ARTICLE_RATE = 0.15
_BIAS_RATE = 0.05


class Gru4Rec(nn.Module):
    """A GRU over article ids, with a softmax over the shortlist.

    An article's vector is worthless within a day, so there is no training beforehand: call `learn`
    with each batch, after scoring it.
    """

    name = "gru4rec"

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        torch.manual_seed(0)
        rows = len(catalog.id_map.keys)
        self.inputs = nn.Embedding(rows, _WIDTH, sparse=True)
        self.outputs = nn.Embedding.from_pretrained(torch.zeros(rows, _WIDTH), False, sparse=True)
        self.biases = nn.Embedding.from_pretrained(torch.zeros(rows, 1), False, sparse=True)
        self.gru = nn.GRU(_WIDTH, _WIDTH, batch_first=True)
        self._dense = torch.optim.Adam(self.gru.parameters(), 0.001, fused=True)

    @torch.no_grad()
    def score(self, batch: RankingBatch, catalog: Catalog) -> np.ndarray:
        return self(batch.session, batch.candidates).softmax(1).numpy()

    def learn(self, batch: RankingBatch) -> None:
        """Each session's last article is the answer to the articles before it."""
        batch = batch.select(batch.session[:, 1] != 0)
        if not len(batch.session):
            return
        candidates = np.hstack([batch.session[:, :1], batch.candidates])
        logits = self(batch.session[:, 1:], candidates)
        self.zero_grad()
        cross_entropy(
            logits, torch.zeros(len(logits), dtype=torch.int64), reduction="sum"
        ).backward()
        self._dense.step()
        for table, rate in (
            (self.inputs, _ARTICLE_RATE),
            (self.outputs, _ARTICLE_RATE),
            (self.biases, _BIAS_RATE),
        ):
            assert table.weight.grad is not None
            gradient = table.weight.grad.coalesce()
            # Steps that never shrink, as fashions change; capped, as a hot article gets many.
            steps = gradient.values() / gradient.values().norm(dim=1, keepdim=True).clamp(min=1)
            table.weight.data[gradient.indices()[0]] -= rate * steps

    def forward(self, sessions: np.ndarray, candidates: np.ndarray) -> Tensor:
        lengths = np.count_nonzero(sessions, axis=1).clip(min=1)
        in_order = (lengths[:, None] - 1 - np.arange(lengths.max())).clip(min=0)
        read = self.inputs(torch.from_numpy(row_of(np.take_along_axis(sessions, in_order, 1))))
        _, state = self.gru(pack_padded_sequence(read, torch.from_numpy(lengths), True, False))
        rows, where = torch.from_numpy(row_of(candidates)).unique(return_inverse=True)
        logits = (state[0] @ self.outputs(rows).T + self.biases(rows).T).gather(1, where)
        return logits.masked_fill(torch.from_numpy(candidates == 0), PADDING)
