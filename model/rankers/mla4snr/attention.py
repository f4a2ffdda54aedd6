"""The attention of the graphs and the Transformer, over rows that lie end to end in groups."""

import torch
from torch import Tensor

_LIMIT = 40.0  # Within it, exp and its gradient need no shift by each group's largest score.


def attend(scores: Tensor, values: Tensor, groups: Tensor, like: Tensor) -> Tensor:
    """Σ softmax(scores) ⊙ values within each group, shaped as `like`. Zero for an empty group."""
    weights, zeros = torch.exp(scores.clamp(-_LIMIT, _LIMIT)), torch.zeros_like(like)
    totals = zeros[..., :1] if scores.shape[-1] < values.shape[-1] else zeros
    totals = totals.index_add(0, groups, weights).clamp(min=1e-18)
    return zeros.index_add(0, groups, weights * values) / totals
