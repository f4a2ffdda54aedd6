"""External observation (4.5): how what a reader has read bears on itself, and on a candidate."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from model.state.readers import HISTORY_LENGTH

_HEADS, _INNER = 2, 32
_SHARPNESS = 4.0


class Beliefs(nn.Module):
    """Multi-head self-attention over the history. It adds to its input, and starts at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(width, 3 * _INNER)
        self.output = nn.Linear(_INNER, width, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, history: Tensor, parts: Tensor, present: Tensor) -> Tensor:
        """[B, H, d], its cached `query_key_value` [B, H, 3 inner], and [B, H] → [B, H, d]"""
        query, key, value = parts.unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        mask = torch.where(present, 0.0, -1e4)[:, None, None]
        attended = scaled_dot_product_attention(query, key, value, mask)
        return history + self.output(attended.transpose(1, 2).flatten(2))


class CandidateAttention(nn.Module):
    """a_ch = softmax over h of (s · c·x_h + b_h), where b favours what was read lately."""

    def __init__(self) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.ones(()))
        self.recency = nn.Parameter(torch.zeros(2))

    def forward(self, likeness: Tensor, present: Tensor) -> Tensor:
        """c·x_h [B, H, C], and [B, H] → Σ_h a_ch c·x_h, which is c times its reader [B, C]"""
        places = torch.arange(HISTORY_LENGTH, device=present.device)[: present.shape[1]]
        bias = self.recency[0] * (places == 0) - self.recency[1] * places.log1p()
        bias = torch.where(present, bias, -1e4)[:, :, None]
        weights = torch.addcmul(bias, likeness, _SHARPNESS * self.sharpness).softmax(1)
        return (weights * likeness).sum(1)
