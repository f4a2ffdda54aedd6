"""From fingerprints to the rows of a network's tables."""

from typing import Any

import torch
from torch import Tensor, nn


def rows_of(keys: Tensor, known: Tensor) -> Tensor:
    """`known` is sorted, from 0. A key that is not there gets row 0."""
    rows = torch.searchsorted(known, keys.contiguous()).clamp(max=len(known) - 1)
    return rows * (known[rows] == keys)


class _RowsOf(torch.autograd.Function):
    """ONNX cannot search, but has a table for this."""

    @staticmethod
    def forward(context: Any, keys: Tensor, known: Tensor, listed: list[int]) -> Tensor:
        return rows_of(keys, known)

    @staticmethod
    def symbolic(graph: Any, keys: Any, known: Any, listed: list[int]) -> Any:
        table = {"keys_int64s_i": listed, "values_int64s_i": list(range(len(listed)))}
        rows = graph.op("ai.onnx.ml::LabelEncoder", keys, default_int64_i=0, **table)
        return rows.setType(keys.type())


class Vocabulary(nn.Module):
    """A learnt vector for each fingerprint seen in training. Others get row 0, which is zero."""

    keys: Tensor

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(size, dtype=torch.int64))
        self.vectors = nn.Embedding(size, width, padding_idx=0)
        self.vectors.weight.data *= 0.1

    def forward(self, keys: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            return _RowsOf.apply(keys, self.keys, self.keys.tolist())
        return rows_of(keys, self.keys)
