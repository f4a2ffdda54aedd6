"""Graph feature learning (4.3, equations 4 to 10). A model version stores only what it gives."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, normalize

HEADS, HOPS = 4, 2


class Hop(nn.Module):
    """Relation-aware multi-head graph attention.

    a_ij = softmax over j of LeakyReLU(a · [W e_i ‖ W e_j ‖ W r_ij])    (5, 9)
    e_i' = LeakyReLU(mean over the heads of Σ_j a_ij W e_j)              (8, 10)

    Each W starts as the identity, so that an entity starts as the mean of its neighbours.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.departures = nn.Parameter(torch.zeros(HEADS, width, width))
        self.attention = nn.Parameter(0.1 * torch.randn(3, HEADS, width, 1))

    def forward(self, own: Tensor, others: Tensor, relations: Tensor, linked: Tensor) -> Tensor:
        """[N, d], two [N, K, d], and [N, K] → [N, d]"""
        transforms = self.departures + torch.eye(own.shape[1], device=own.device)
        asking, asked, related = (transforms @ self.attention)[..., 0].mT  # each [d, heads]
        scores = leaky_relu((own @ asking)[:, None] + others @ asked + relations @ related, 0.2)
        weights = scores.masked_fill(~linked[:, :, None], -1e4).softmax(1) * linked[:, :, None]
        return leaky_relu((weights.mT @ others).flatten(1) @ transforms.flatten(0, 1) / HEADS, 0.2)


class Gflm(nn.Module):
    """Entity 0 is none. Each hop adds to an entity's own vector, which stays at unit length."""

    entities: Tensor
    neighbours: Tensor  # [entities, K]
    links: Tensor  # [entities, K], the relations to those

    def __init__(
        self, entities: Tensor, relations: Tensor, neighbours: Tensor, links: Tensor
    ) -> None:
        super().__init__()
        for name, table in (("entities", entities), ("neighbours", neighbours), ("links", links)):
            self.register_buffer(name, table)
        self.relations = nn.Parameter(relations)
        self.hops = nn.ModuleList(Hop(entities.shape[1]) for _ in range(HOPS))

    def forward(self, rows: Tensor, hops: int = HOPS) -> Tensor:
        """[N] → [N, d]. Only the part of the graph that those depend on is computed."""
        if not hops or not self.neighbours.shape[1]:
            return self.entities[rows]
        rows, asked = rows.unique(return_inverse=True)
        neighbours = self.neighbours[rows]
        before = self(torch.cat([rows[:, None], neighbours], dim=1), hops - 1)
        own, others, relations = before[:, 0], before[:, 1:], self.relations[self.links[rows]]
        heard = self.hops[hops - 1](own, others, relations, neighbours != 0)
        return normalize(own + heard, eps=1e-6)[asked]

    @torch.no_grad()
    def table(self) -> Tensor:
        every = torch.arange(len(self.entities), device=self.entities.device)
        return torch.cat([self(some) for some in every.split(2000)])
