"""The high-order model's knowledge graph (4.4): its entities, their labels and their vectors."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from dateline.errors import DatelineError
from dateline.records.events import fingerprint
from dateline.settings import Settings
from model.knowledge import embeddings, wikidata
from model.knowledge.triples import Triple, read_triples
from model.knowledge.vectors import read_vectors
from model.rankers.dor.inputs import ENTITY_WIDTH, label_key
from model.rankers.dor.settings import DorSettings
from model.rankers.dor.training.gflm import Gflm
from model.rankers.dor.training.words import directions
from model.state.catalog import MAX_ENTITIES

_MAX_PAIRS = 100_000
_TOGETHER = "appears with"
_LABEL = "label"  # The relation that gives an entity a name to be found by.
_CODE = re.compile(r"[A-Z]?\d+|geonames:\d+")


def entity_graph(
    settings: Settings, options: DorSettings, listings: list[list[str]]
) -> tuple[Gflm, dict[str, Tensor]]:
    """`listings` are each article's entities. Also return a lexicon's tables."""
    seed = settings.training.seed
    named = {name for listing in listings for name in listing} if options.entities else set()
    triples, labels = _triples(settings, listings, named) if options.entities else ([], {})
    names = sorted(named | {name for h, _, t in triples for name in (h, t)}, key=fingerprint)
    rows = {name: row for row, name in enumerate(names, 1)}
    relations = {name: at for at, name in enumerate(dict.fromkeys(r for _, r, _ in triples))}
    numbered = torch.tensor([(rows[h], relations[r], rows[t]) for h, r, t in triples]).long()

    # An entity with no edges is still itself, and unlike any other.
    torch.manual_seed(seed)
    vectors = torch.randn(1 + len(names), ENTITY_WIDTH)
    links = 0.1 * torch.randn(2 * len(relations) or 1, ENTITY_WIDTH)
    if options.entity_vectors:
        _take(options.entity_vectors, rows, vectors)
    elif triples:
        epochs = settings.knowledge.epochs
        model = embeddings.train(options.embedding, numbered, ENTITY_WIDTH, epochs, seed)
        linked = numbered[:, ::2].unique()
        learnt = model.entities.detach()[linked]
        vectors[linked], links = learnt - learnt.mean(0), model.relations.detach()
    if options.relation_vectors and relations.keys() - {_TOGETHER}:
        _take(options.relation_vectors, relations, links[::2])
        links[1::2] = -links[::2]
    vectors[0] = 0

    labels |= {name: name for name in names if not _CODE.fullmatch(name)}
    keyed = sorted({label_key(label): rows.get(name, 0) for label, name in labels.items()}.items())
    tables = {
        "entities": torch.tensor([0, *map(fingerprint, names)]),
        "entity_vectors": torch.zeros_like(vectors),
        "labels": torch.tensor([0, *(key for key, _ in keyed)]),
        "labelled": torch.tensor([0, *(row for _, row in keyed)]),
    }
    neighbours = _neighbours(numbered, len(vectors), options.neighbours)
    return Gflm(normalize(vectors), links, *neighbours), tables


def _triples(
    settings: Settings, listings: list[list[str]], named: set[str]
) -> tuple[list[Triple], dict[str, str]]:
    """The triples that were given, else those of entities that appear together; and the labels."""
    given = [triple for path in settings.knowledge.triples for triple in read_triples(path)]
    if settings.knowledge.wikidata_contact:
        cache = settings.home / "cache" / "wikidata.json"
        given += wikidata.neighbours(named, settings.knowledge, cache)
    labels = {label: name for name, relation, label in given if relation == _LABEL}
    if facts := [triple for triple in given if triple[1] != _LABEL]:
        return list(dict.fromkeys(facts)), labels
    pairs = Counter(
        pair for names in listings for pair in combinations(sorted(set(names[:MAX_ENTITIES])), 2)
    )
    return [(one, _TOGETHER, other) for (one, other), _ in pairs.most_common(_MAX_PAIRS)], labels


def _take(path: Path, rows: dict[str, int], table: Tensor) -> None:
    """Overwrite the rows that a .vec file has."""
    found = dict(read_vectors(path, lambda _, name: name in rows))
    if rows and not found:
        raise DatelineError(f"{path} has none of the graph's names, such as {next(iter(rows))}")
    if found:
        vectors = torch.stack(list(map(torch.from_numpy, found.values())))
        centre, projection = directions(list(vectors), np.zeros((0, 1)), ENTITY_WIDTH)
        missing = ENTITY_WIDTH - projection.shape[1]
        table[[rows[name] for name in found]] = pad((vectors - centre) @ projection, (0, missing))


def _neighbours(triples: Tensor, entities: int, count: int) -> Iterable[Tensor]:
    """Each entity's first `count` neighbours, in either direction, and the relations to them."""
    edges: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for head, relation, tail in triples.reshape(-1, 3).tolist():
        edges[head].append((tail, 2 * relation))
        edges[tail].append((head, 2 * relation + 1))
    count = min(count, max(map(len, edges.values()), default=0))
    table = torch.zeros(entities, count, 2, dtype=torch.int64)
    for entity, some in edges.items() if count else ():
        table[entity, : len(some)] = torch.tensor(some[:count])
    return table[:, :, 0].contiguous(), table[:, :, 1].contiguous()
