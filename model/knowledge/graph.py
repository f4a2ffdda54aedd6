"""The knowledge graph of a newsroom's places, and a vector for each place in it."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from xxhash import xxh3_128_hexdigest

from dateline import gazetteer
from dateline.gazetteer import CITY, REGION, Lineage, Node, lineage_of
from dateline.gazetteer.spelling import fold
from dateline.settings import Settings
from dateline.storage import atomically
from model.knowledge import embeddings, wikidata
from model.knowledge.triples import Numbering, Triple, read_triples

_HOME_PLACES = 2000  # Included unseen, so that tomorrow's news from any of them finds a vector.
_NEAREST = 3
_NEAR_KM = 100


def label(place: int, node: Node | None) -> str:
    return f"geonames:{place}" if node and node.level != REGION else f"place:{place}"


def build_graph(
    settings: Settings,
    readers: Iterable[Lineage],
    articles: Iterable[int],
    entities: list[str],
    home: int,
) -> tuple[list[Triple], dict[int, str]]:
    """The triples, and each place's name in them."""
    lineages = set(readers) | {lineage_of(node) for node in map(gazetteer.get, articles) if node}
    seen = {place for lineage in lineages for place in lineage if place}
    lineages |= set(map(lineage_of, gazetteer.within(home, _HOME_PLACES)))
    nodes = {
        place: gazetteer.get(place)
        for place in sorted({p for lineage in lineages for p in lineage if p})
    }
    labels = {place: label(place, node) for place, node in nodes.items()}

    triples = set()
    for lineage in lineages:
        known = [labels[place] for place in lineage if place]
        triples |= {(inner, "located in", outer) for outer, inner in pairwise(known)}
    towns = [node for node in nodes.values() if node and node.level == CITY]
    triples |= {(labels[one.id], "near", labels[other.id]) for one, other in _near(towns)}

    by_size = sorted(filter(None, nodes.values()), key=lambda node: (node.level, node.population))
    by_name = {fold(node.name): labels[node.id] for node in by_size}
    for file in settings.knowledge.triples:
        for head, relation, tail in read_triples(file):
            triples.add((by_name.get(fold(head), head), relation, by_name.get(fold(tail), tail)))
    if settings.knowledge.wikidata_contact:
        subjects = [*(labels[place] for place in seen), *entities]
        cache = settings.home / "cache" / "wikidata.json"
        triples |= set(wikidata.neighbours(subjects, settings.knowledge, cache))
    return sorted(triples), labels


def _near(towns: list[Node]) -> Iterator[tuple[Node, Node]]:
    latitude, longitude = np.radians(
        [[t.latitude or 0 for t in towns], [t.longitude or 0 for t in towns]]
    )
    flat = np.cos(latitude)
    points = 6371 * np.stack(
        [flat * np.cos(longitude), flat * np.sin(longitude), np.sin(latitude)], 1
    )
    for town, point in zip(towns, points, strict=True):
        km = np.linalg.norm(points - point, axis=1)
        close = np.flatnonzero(km <= _NEAR_KM)
        for index in close[km[close].argsort(kind="stable")][: _NEAREST + 1]:
            if towns[index] is not town:
                yield town, towns[index]


def place_vectors(
    settings: Settings, triples: list[Triple], labels: dict[int, str]
) -> dict[int, Tensor]:
    """Centred, and of unit length on average. Trained again only when the graph has changed."""
    if not triples:
        return {}
    options, numbering = settings.knowledge, Numbering()
    numbered = numbering(triples)
    recipe = (triples, options.embedding, options.width, options.epochs)
    folder = settings.home / "cache" / "graph"
    cached = folder / f"{xxh3_128_hexdigest(repr(recipe).encode())}.safetensors"
    if not cached.exists():
        model = embeddings.train(options.embedding, numbered, options.width, options.epochs)
        for outdated in folder.glob("*.safetensors"):
            outdated.unlink()
        with atomically(cached) as draft:
            save_file({"entities": model.entities.detach()}, draft)
    rows = {
        place: numbering.entities[name]
        for place, name in labels.items()
        if name in numbering.entities
    }
    vectors = load_file(cached)["entities"][torch.tensor(list(rows.values()), dtype=torch.int64)]
    vectors = vectors - vectors.mean(0)
    return dict(zip(rows, vectors / vectors.norm(dim=1).mean().clamp(min=1e-6), strict=True))
