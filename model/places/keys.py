"""Readers' and articles' places, as the engine keys them."""

import logging
from collections.abc import Mapping, Sequence
from functools import lru_cache

from dateline.gazetteer import Lineage, lineage_of, town_of
from dateline.gazetteer.spelling import fold
from dateline.records.events import Place, fingerprint
from model.places.locations import locate, locate_name
from model.places.mentions import find_places

log = logging.getLogger(__name__)

MAX_PLACES = 6  # For one article.
_LEAD = 500  # An article says where it happens in its first few hundred characters.


@lru_cache(maxsize=20_000)
def reader_keys(place: Place, home: int) -> tuple[Lineage, tuple[int, ...], int]:
    """Each level's node, and its key for counting; and the district, which counts as its town.

    A key takes in the levels above it, so unknown towns of one name in two regions count apart.
    """
    try:
        nodes = locate(place, home)
    except Exception as error:
        nodes = _unplaced(error)
    district, nodes = nodes[2], (*nodes[:2], nodes[2] and town_of(nodes[2]))
    keys = (fingerprint(str(nodes[: level + 1])) if node else 0 for level, node in enumerate(nodes))
    return nodes, tuple(keys), district


def nodes_of(place: Place, home: int) -> tuple[int, ...]:
    """All that a pin may name to reach a reader there."""
    lineage, _, district = reader_keys(place, home)
    return (*lineage, district)


def article_places(names: tuple[str, ...], text: str, home: int) -> tuple[int, ...]:
    """The places that the publisher names, else those in the text, and then their regions."""
    try:
        lineages = [locate_name(name, home) for name in names]
        if not names:
            lineages = list(map(lineage_of, find_places(text[:_LEAD], home)))
    except Exception as error:
        lineages = [_unplaced(error)]
    places = [town_of(town) or region or country for country, region, town in lineages]
    places += [region for _, region, _ in lineages]
    return tuple(dict.fromkeys(filter(None, places)))[:MAX_PLACES]


def _unplaced(error: Exception) -> Lineage:
    """The record would come again at every start, so its text must not stop the engine."""
    log.error("A place was left out, since looking it up raised %s", type(error).__name__)
    return 0, 0, 0


def members(name: str, areas: Mapping[str, Sequence[str]]) -> Sequence[str]:
    """The places of one of the newsroom's own areas, or else just this one."""
    return next((some for area, some in areas.items() if fold(area) == fold(name)), [name])


def finest_node(name: str, home: int) -> int:
    return next(filter(None, locate_name(name, home)[::-1]), 0)
