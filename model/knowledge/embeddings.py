"""TransE, TransH, TransR and RotatE, with one trainer.

All four say that a true triple (h, r, t) has move(project(h)) close to project(t). A batch holds
one relation, so the candidates are projected once, and scored by one matrix product.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil, pi

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from dateline.console import progress
from dateline.settings import Embedding

_BATCH = 512
_NEGATIVES = 512


class TransE(nn.Module):
    """h + r ≈ t (Bordes et al., 2013)"""

    def __init__(self, entities: int, relations: int, width: int) -> None:
        super().__init__()
        self.entities = nn.Parameter(0.1 * torch.randn(entities, width))
        self.relations = nn.Parameter(0.1 * torch.randn(relations, width))

    def project(self, vectors: Tensor, relation: int) -> Tensor:
        return vectors

    def move(self, vectors: Tensor, relation: int) -> Tensor:
        return vectors + self.relations[relation]

    def forward(self, heads: Tensor, relation: int, tails: Tensor) -> Tensor:
        """[B] and [T] → minus the distances, [B, T]"""
        heads, tails = (
            nn.functional.dropout(self.entities[each], 0.1, self.training)
            for each in (heads, tails)
        )
        moved = self.move(self.project(heads, relation), relation)
        return -torch.cdist(moved, self.project(tails, relation))


class TransH(TransE):
    """The same, on a hyperplane of the relation's own (Wang et al., 2014)."""

    def __init__(self, entities: int, relations: int, width: int) -> None:
        super().__init__(entities, relations, width)
        self.normals = nn.Parameter(torch.randn(relations, width))

    def project(self, vectors: Tensor, relation: int) -> Tensor:
        normal = normalize(self.normals[relation], dim=0)
        return vectors - (vectors @ normal)[:, None] * normal


class TransR(TransE):
    """The same, in a space of the relation's own (Lin et al., 2015)."""

    def __init__(self, entities: int, relations: int, width: int) -> None:
        super().__init__(entities, relations, width)
        self.departures = nn.Parameter(torch.zeros(relations, width, width))  # From the identity.

    def project(self, vectors: Tensor, relation: int) -> Tensor:
        return vectors + vectors @ self.departures[relation] / vectors.shape[1] ** 0.5


class RotatE(TransE):
    """h ∘ r ≈ t in complex numbers, with |r| = 1 (Sun et al., 2019)."""

    def __init__(self, entities: int, relations: int, width: int) -> None:
        super().__init__(entities, relations, width)
        self.relations = nn.Parameter(pi * (2 * torch.rand(relations, width // 2) - 1))

    def move(self, vectors: Tensor, relation: int) -> Tensor:
        real, imaginary = vectors.chunk(2, dim=1)
        cos, sin = self.relations[relation].cos(), self.relations[relation].sin()
        return torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], dim=1)


EMBEDDINGS: dict[Embedding, type[TransE]] = {
    "transe": TransE,
    "transh": TransH,
    "transr": TransR,
    "rotate": RotatE,
}


def with_inverses(triples: Tensor) -> Tensor:
    """Relation r becomes 2r, and 2r + 1 is its inverse. So only tails need predicting."""
    forward = triples * torch.tensor([1, 2, 1])
    return torch.cat([forward, forward.flip(1) + torch.tensor([0, 1, 0])])


def train(kind: Embedding, triples: Tensor, width: int, epochs: int, seed: int = 0) -> TransE:
    """`triples` is [N, 3] of head, relation and tail, numbered from 0."""
    torch.manual_seed(seed)
    triples = with_inverses(triples)
    entities, relations = int(triples[:, 0].max()) + 1, int(triples[:, 1].max()) + 1
    model = EMBEDDINGS[kind](entities, relations, width)
    steps = epochs * len(list(_batches(triples)))
    optimiser = torch.optim.Adam(model.parameters(), 0.03, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    with progress(f"Embedding the graph with {type(model).__name__}", epochs) as advance:
        for _ in range(epochs):
            for relation, heads, tails in _batches(triples):
                drawn = torch.cat([tails, torch.randint(entities, (_NEGATIVES,))])
                candidates, places = drawn.unique(return_inverse=True)
                scores = model(heads, relation, candidates)
                optimiser.zero_grad()
                (cross_entropy(scores, places[: len(tails)], reduction="sum") / _BATCH).backward()
                optimiser.step()
                schedule.step()
            advance(1)
    return model.eval()


def _batches(triples: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
    shuffled = triples[torch.randperm(len(triples))]
    _, counts = shuffled[:, 1].unique(return_counts=True)
    groups = shuffled[shuffled[:, 1].argsort(stable=True)].split(counts.tolist())
    batches = [part for group in groups for part in group.tensor_split(ceil(len(group) / _BATCH))]
    for index in torch.randperm(len(batches)).tolist():
        heads, relation, tails = batches[index].T
        yield int(relation[0]), heads, tails


@torch.no_grad()
def filtered_ranks(model: TransE, tested: Tensor, known: Tensor) -> Tensor:
    """Each tested head's and tail's rank among the entities that make no other known triple."""
    true_tails = defaultdict(list)
    for head, relation, tail in with_inverses(known).tolist():
        true_tails[head, relation].append(tail)
    ranks = []
    for relation, heads, tails in _batches(with_inverses(tested)):
        scores = model(heads, relation, torch.arange(len(model.entities)))
        for row, head, tail in zip(scores, heads.tolist(), tails.tolist(), strict=True):
            rivals = row >= row[tail]
            rivals[[*true_tails[head, relation], tail]] = False
            ranks.append(1 + int(rivals.sum()))
    return torch.tensor(ranks)
