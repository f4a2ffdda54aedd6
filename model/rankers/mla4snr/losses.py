"""Losses of logits [B, C], given which candidates are real [B, C] and which was clicked [B]."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot, softplus

from dateline.settings import Loss

TOP = 10  # The length of list that training optimises.


def ndcg_loss(
    logits: Tensor, real: Tensor, clicked: Tensor, top: int = TOP, temperature: float = 1.0
) -> Tensor:
    """NDCG@top, with NeuralSort's soft permutation in place of the sort.

        R[k, :] = softmax(((L + 1 - 2k) s - A 1) / τ),  A[i, j] = |s_i - s_j|    (12)
        gain    = Σ_k (2^(R[k, :] · y) - 1) / log₂(k + 1)                         (13)

    The paper minimises (13), which is a gain; this is its negative. R treats tied candidates
    alike wherever they stand, so the list's order gives nothing away.
    """
    scores = logits * real
    length = real.sum(1)[:, None, None]  # L
    ranks = torch.arange(1, top + 1, device=logits.device)  # k
    sorting = (length + 1 - 2 * ranks[:, None]) * scores[:, None] - _distances(scores, real)[
        :, None
    ]
    permutation = (sorting / temperature).masked_fill(~real[:, None], -torch.inf).softmax(2)
    found = permutation.take_along_dim(clicked[:, None, None], 2)[:, :, 0] * (ranks <= length[:, 0])
    return -((2**found - 1) / torch.log2(ranks + 1.0)).sum(1).mean()


def _distances(scores: Tensor, real: Tensor) -> Tensor:
    """A 1, from running sums over the sorted scores: L log L steps, where the matrix has L²."""
    ordered, order = scores.sort(1)
    count = real.gather(1, order).cumsum(1)
    total = ordered.cumsum(1)
    sums = (2 * count - count[:, -1:]) * ordered + total[:, -1:] - 2 * total
    return torch.zeros_like(scores).scatter(1, order, sums)


def softmax_loss(logits: Tensor, real: Tensor, clicked: Tensor) -> Tensor:
    return cross_entropy(logits.masked_fill(~real, -torch.inf), clicked)


def bpr_loss(logits: Tensor, real: Tensor, clicked: Tensor) -> Tensor:
    """-log sigmoid(clicked - other), averaged over the other candidates."""
    others = real & ~one_hot(clicked, logits.shape[1]).bool()
    pairs = softplus(logits - logits.gather(1, clicked[:, None])) * others
    return (pairs.sum(1) / others.sum(1).clamp(min=1)).mean()


def bce_loss(logits: Tensor, real: Tensor, clicked: Tensor) -> Tensor:
    labels = one_hot(clicked, logits.shape[1]).to(logits.dtype)
    return (binary_cross_entropy_with_logits(logits, labels, reduction="none") * real).sum(1).mean()


LOSSES: dict[Loss, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "softmax": softmax_loss,
    "ndcg": ndcg_loss,
    "bpr": bpr_loss,
    "bce": bce_loss,
}
