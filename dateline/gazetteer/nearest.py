"""From coordinates to a town."""

from functools import lru_cache

from dateline import gazetteer
from dateline.gazetteer import lineage_of
from dateline.records.events import NOWHERE, Place

_NEAR_KM = 50


def place_at(latitude: float, longitude: float) -> Place:
    """The nearest town, by name, so that nothing has to keep the coordinates."""
    return _nearest(round(latitude, 2), round(longitude, 2))


@lru_cache(maxsize=50_000)
def _nearest(latitude: float, longitude: float) -> Place:
    for km in (10, _NEAR_KM):
        # The gazetteer lists a city's districts too. By its pull, the city comes before them.
        if towns := gazetteer.around(latitude, longitude, km):
            town, _ = max(towns, key=lambda each: (each[0].population + 500) / (each[1] + 2) ** 3)
            nodes = map(gazetteer.get, lineage_of(town))
            return Place(*(node.name if node else "" for node in nodes))
    return NOWHERE
